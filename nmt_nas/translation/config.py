"""How any translation model decodes. Imports no TensorFlow."""

import dataclasses
from typing import Any

from nmt_nas.errors import InputError
from nmt_nas.settings import Config, Values, setting


@dataclasses.dataclass(frozen=True)
class DecodeConfig(Config):
    """Decoding"""

    infer_mode: str = setting("greedy", "Decoder.", choices=("greedy", "sample", "beam_search"))
    beam_width: int = setting(0, "Hypotheses under --infer_mode=beam_search.", at_least=0)
    length_penalty_weight: float = setting(0.0, "Beam search's length penalty.", at_least=0)
    coverage_penalty_weight: float = setting(0.0, "Beam search's coverage penalty.", at_least=0)
    sampling_temperature: float = setting(0.0, "Temperature of --infer_mode=sample.", at_least=0)
    no_repeat_ngram_size: int = setting(
        0, "No run of so many tokens may come twice; 0 allows any.", at_least=0, at_most=20
    )
    infer_batch_size: int = setting(32, "Sentences decoded together.", at_least=1)
    src_max_len_infer: int = setting(0, "Cut longer inputs; 0 cuts none.", at_least=0)
    tgt_max_len_infer: int = setting(0, "Most output tokens; 0 is 2 x input + 10.", at_least=0)
    average_checkpoints: int = setting(1, "Use the mean of the newest n.", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.infer_mode == "beam_search" and not self.beam_width:
            raise InputError("--infer_mode=beam_search needs a --beam_width above 0.")
        if self.infer_mode == "sample" and not self.sampling_temperature:
            raise InputError("--infer_mode=sample needs a --sampling_temperature above 0.")

    @property
    def hypotheses(self) -> int:
        """How many are kept for each sentence."""
        return self.beam_width if self.infer_mode == "beam_search" else 1

    def step_limit(self, source_length: Any) -> Any:
        """Gives the most tokens to decode, for a source's length or a tensor of them."""
        return self.tgt_max_len_infer or 2 * source_length + 10


def expand_beam(decoding: Values) -> dict[str, Any]:
    """Replaces `beam`, if it is there and not 0, by the two settings that it stands for."""
    expanded = dict(decoding)
    if beam := expanded.pop("beam", 0):
        for name, value in {"infer_mode": "beam_search", "beam_width": beam}.items():
            if expanded.setdefault(name, value) != value:
                raise InputError(f"--beam={beam} and --{name}={expanded[name]} disagree.")
    return expanded
