"""The choices that hold for a whole block model. Imports no TensorFlow."""

import dataclasses
from typing import Any

from nmt_nas.errors import InputError
from nmt_nas.settings import Config, setting
from nmt_nas.spaces.blocks import EXAMPLE, Blocks


@dataclasses.dataclass(frozen=True)
class BlockConfig(Config):
    """Block model"""

    blocks: str = setting("", f"The sublayers of a block model, such as {EXAMPLE}.")
    num_units: int = setting(128, "Width of embeddings and of every sublayer's output.", at_least=2)
    norm: str = setting("rms", "The kind of every norm.", choices=("rms", "layer"))
    norm_position: str = setting(
        "before", "Normalise a sublayer's input, or its sum.", choices=("before", "after")
    )
    positions: str = setting(
        "rotary",
        "Rotate self-attention's queries and keys, or add sinusoids to the embeddings.",
        choices=("rotary", "sinusoidal", "none"),
    )
    qk_norm: bool = setting(True, "Normalise queries and keys, so that attention cannot saturate.")
    biases: bool = setting(False, "Give every projection a bias.")
    embedding_scale: float = setting(0.4, "Embeddings are read times this and √width.", above=0)
    share_vocab: bool = setting(True, "One embedding for both sides, as well as for the output.")
    split_vocab: bool = setting(
        False, "Instead, each side keeps only its own training text's tokens. It decodes sooner."
    )
    vocab_limit: int = setting(0, "Keep a table's n most frequent tokens; 0 keeps all.", at_least=0)
    vocab_scale: float = setting(
        1.0, "Learn SentencePiece again, with this times the data's pieces.", above=0, at_most=16
    )
    dropout: float = setting(0.1, "For embeddings and each sublayer's output.", at_least=0, below=1)
    token_dropout: float = setting(0.0, "For whole embeddings.", at_least=0, below=1)
    label_smoothing: float = setting(0.1, "Share of a label that is spread.", at_least=0, below=1)
    num_sampled_softmax: int = setting(
        0, "Train against about this many sampled tokens; 0 is all.", at_least=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.blocks:
            raise InputError(f"A block model needs --blocks, such as {EXAMPLE}.")
        if self.vocab_limit and self.vocab_scale != 1:
            raise InputError("Give --vocab_limit or --vocab_scale, not both.")
        if self.split_vocab:
            self.normalize("share_vocab", False)
        self.normalize("blocks", str(Blocks.parse(self.blocks)))

    def structure(self) -> dict[str, Any]:
        """Gives the settings that trained weights depend on."""
        free = {"dropout", "token_dropout", "label_smoothing", "num_sampled_softmax"}
        return {name: value for name, value in self.values().items() if name not in free}
