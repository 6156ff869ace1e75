"""The translation model's settings, under the tutorial's names. Imports no TensorFlow."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from nmt_nas.errors import InputError
from nmt_nas.settings import Config, Values, setting
from nmt_nas.spaces.stack import Program
from nmt_nas.spaces.tree import Tree
from nmt_nas.text.config import BatchConfig
from nmt_nas.text.corpus import BatchOrder, Corpus
from nmt_nas.text.order import Order
from nmt_nas.training.config import TrainingConfig
from nmt_nas.training.settings import RunSettings

if TYPE_CHECKING:
    from nmt_nas.translation.inference import TranslationModel
    from nmt_nas.translation.sides import Side

_log = logging.getLogger(__name__)
UNIT_TYPES = ("lstm", "gru", "layer_norm_lstm", "nas", "tree")
ATTENTIONS = ("", "luong", "scaled_luong", "bahdanau", "normed_bahdanau", "stack")


@dataclasses.dataclass(frozen=True)
class ModelConfig(Config):
    """Model"""

    cell: str = setting("", "A tree cell, or nascell or lstm. Implies --unit_type=tree.")
    attention_program: str = setting("", "A stack program. Implies --attention=stack.")
    num_units: int = setting(32, "Width of cells, embeddings and attention.", at_least=1)
    num_layers: int = setting(2, "Depth of the encoder and of the decoder.", at_least=1)
    num_encoder_layers: int = setting(0, "Encoder depth; 0 takes --num_layers.", at_least=0)
    num_decoder_layers: int = setting(0, "Decoder depth; 0 takes --num_layers.", at_least=0)
    encoder_type: str = setting("uni", "Encoder layout.", choices=("uni", "bi", "gnmt"))
    residual: bool = setting(False, "Add residual connections.")
    unit_type: str = setting("lstm", "Recurrent cell.", choices=UNIT_TYPES)
    forget_bias: float = setting(1.0, "Added to the forget gate of both LSTM types.")
    attention: str = setting("", "Attention score; empty for none.", choices=ATTENTIONS)
    attention_architecture: str = setting(
        "standard", "Where attention enters the decoder.", choices=("standard", "gnmt", "gnmt_v2")
    )
    output_attention: bool = setting(True, "Predict from the attention vector (standard only).")
    input_feeding: bool = setting(True, "Feed the last attention vector to the first layer.")
    pass_hidden_state: bool = setting(True, "Start the decoder from the encoder's state.")
    bridge: str = setting(
        "layers",
        "The state passed: layer k's to layer k, or the top backward state to every layer.",
        choices=("layers", "backward"),
    )
    language_model: bool = setting(False, "A decoder alone, trained on the target side.")
    share_vocab: bool = setting(False, "One vocabulary and embedding table for both sides.")
    vocab_limit: int = setting(0, "Keep a side's n most frequent tokens; 0 keeps all.", at_least=0)
    embed_prefix: str = setting("", "Frozen pretrained vectors in <prefix>.<language>.")
    dropout: float = setting(0.2, "Drop probability for cell inputs.", at_least=0, below=1)
    num_sampled_softmax: int = setting(
        0, "Train against this many sampled words; 0 is all.", at_least=0
    )
    init_op: str = setting(
        "uniform", "Initial weights.", choices=("uniform", "glorot_normal", "glorot_uniform")
    )
    init_weight: float = setting(0.1, "Half-range of --init_op=uniform.", above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for flag, kind, implied, parse in _ARCHITECTURE_FLAGS:
            if getattr(self, flag):
                object.__setattr__(self, flag, str(parse(getattr(self, flag))))
                object.__setattr__(self, kind, implied)
            elif getattr(self, kind) == implied:
                raise InputError(f"--{kind}={implied} needs --{flag}.")
        if "conv" in self.attention_program.split(","):
            raise InputError("The op conv is for reading (squad-nas), not for translation.")
        if not self.language_model:
            self._check_layout()

    def _check_layout(self) -> None:
        if self.encoder_type == "bi" and self.encoder_depth % 2:
            raise InputError(f"--encoder_type=bi needs an even depth, not {self.encoder_depth}.")
        if self.attention_architecture != "standard" and not self.attention:
            raise InputError(
                f"--attention_architecture={self.attention_architecture} needs --attention."
            )
        if self.encoder_type == "gnmt" and self.encoder_depth < 2:
            raise InputError("--encoder_type=gnmt needs at least 2 encoder layers.")
        if self.bridge == "backward" and self.encoder_type == "uni":
            raise InputError("--bridge=backward needs --encoder_type=bi or gnmt.")
        if not self.attention and not self.passes_state:
            cause = "--nopass_hidden_state" if not self.pass_hidden_state else "unequal depths"
            raise InputError(
                f"With {cause} and no --attention, the decoder cannot see the source sentence."
            )

    @property
    def encoder_depth(self) -> int:
        return self.num_encoder_layers or self.num_layers

    @property
    def decoder_depth(self) -> int:
        return self.num_decoder_layers or self.num_layers

    @property
    def attends(self) -> bool:
        return bool(self.attention) and not self.language_model

    @property
    def shares_vocab(self) -> bool:
        return self.share_vocab or self.language_model

    @property
    def passes_state(self) -> bool:
        fits = self.bridge == "backward" or self.encoder_depth == self.decoder_depth
        return self.pass_hidden_state and fits and not self.language_model

    def structure(self) -> dict[str, Any]:
        """What trained weights depend on, with settings that mean the same spelt the same."""
        free = {"num_layers", "dropout", "num_sampled_softmax", "init_op", "init_weight"}
        values = {name: value for name, value in self.values().items() if name not in free}
        if not self.attends:
            values.update(attention="", attention_program="", attention_architecture="")
        return values | {
            "num_encoder_layers": self.encoder_depth,
            "num_decoder_layers": self.decoder_depth,
            "pass_hidden_state": self.passes_state,
            "share_vocab": self.shares_vocab,
            "embed_prefix": "given" if self.embed_prefix else "",
        }

    @property
    def encoder_residual_layers(self) -> int:
        """As the tutorial counts them."""
        return (
            self.encoder_depth - (2 if self.encoder_type == "gnmt" else 1) if self.residual else 0
        )

    @property
    def decoder_residual_layers(self) -> int:
        """How many of the decoder's top layers are residual."""
        like_encoder = self.encoder_type == "gnmt" and self.encoder_depth == self.decoder_depth
        return self.decoder_depth - (2 if like_encoder else 1) if self.residual else 0


_ARCHITECTURE_FLAGS = (
    ("cell", "unit_type", "tree", Tree.parse),
    ("attention_program", "attention", "stack", Program.parse),
)


@dataclasses.dataclass(frozen=True)
class DecodeConfig(Config):
    """Decoding"""

    infer_mode: str = setting("greedy", "Decoder.", choices=("greedy", "sample", "beam_search"))
    beam_width: int = setting(0, "Hypotheses under --infer_mode=beam_search.", at_least=0)
    length_penalty_weight: float = setting(0.0, "Beam search's length penalty.", at_least=0)
    coverage_penalty_weight: float = setting(0.0, "Beam search's coverage penalty.", at_least=0)
    sampling_temperature: float = setting(0.0, "Temperature of --infer_mode=sample.", at_least=0)
    infer_batch_size: int = setting(32, "Sentences decoded together.", at_least=1)
    src_max_len_infer: int = setting(0, "Cut longer inputs; 0 cuts none.", at_least=0)
    tgt_max_len_infer: int = setting(0, "Most output tokens; 0 is 2 x input + 10.", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.infer_mode == "beam_search" and not self.beam_width:
            raise InputError("--infer_mode=beam_search needs a --beam_width above 0.")
        if self.infer_mode == "sample" and not self.sampling_temperature:
            raise InputError("--infer_mode=sample needs a --sampling_temperature above 0.")

    @property
    def checkpoints_to_average(self) -> int:
        return 1

    @property
    def hypotheses(self) -> int:
        return self.beam_width if self.infer_mode == "beam_search" else 1

    def step_limit(self, source_length: Any) -> Any:
        """For a number, or a tensor of them."""
        return self.tgt_max_len_infer or 2 * source_length + 10


@dataclasses.dataclass(frozen=True)
class Settings(RunSettings):
    """Everything that defines a translation run."""

    model: ModelConfig
    batches: BatchConfig
    decoding: DecodeConfig

    GROUPS: ClassVar[Sequence[type[Config]]] = (
        ModelConfig,
        BatchConfig,
        TrainingConfig,
        DecodeConfig,
    )
    BINARY = "nmt-nas"

    def __post_init__(self) -> None:
        if self.decoding.coverage_penalty_weight and not self.model.attends:
            raise InputError("--coverage_penalty_weight needs a model with attention.")

    def build_model(self, sides: Sequence["Side"]) -> "TranslationModel":
        from nmt_nas.models.gnmt.model import Lexicon, Seq2Seq

        return Seq2Seq(self.model, *(Lexicon(len(s.vocabulary), s.vectors) for s in sides))

    def batch_order(self, corpus: Corpus) -> Order:
        return BatchOrder(corpus, self.batches, self.training.random_seed)

    def with_decoding(self, decoding: Values) -> Self:
        settings = super().with_decoding(decoding)
        if decoding.get("beam_width") and settings.decoding.infer_mode != "beam_search":
            _log.warning("--beam_width has no effect without --infer_mode=beam_search.")
        return settings

    @staticmethod
    def displaced_by(layer: Values) -> dict[str, Any]:
        """Such as a preset's program, which would hide a later --attention."""
        resets: dict[str, Any] = {}
        for flag, kind, implied, _ in _ARCHITECTURE_FLAGS:
            if str(layer.get(kind, implied)).strip().lower() != implied:
                if layer.get(flag):
                    raise InputError(f"--{flag} and --{kind}={layer[kind]} contradict each other.")
                resets[flag] = ""
        if "num_layers" in layer:
            resets.update(num_encoder_layers=0, num_decoder_layers=0)
        return resets
