"""The shape of the tutorial's model, under the tutorial's names. Imports no TensorFlow."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from nmt_nas.errors import InputError
from nmt_nas.settings import Config, setting
from nmt_nas.spaces.stack import Program
from nmt_nas.spaces.tree import Tree

UNIT_TYPES = ("lstm", "gru", "layer_norm_lstm", "nas", "tree")
ATTENTIONS = ("", "luong", "scaled_luong", "bahdanau", "normed_bahdanau", "stack")


class SearchablePart(NamedTuple):
    """A part of the model that is either one of the tutorial's, or given by a searched string."""

    flag: str  # Takes the string.
    stock_flag: str  # Names one of the tutorial's,
    when_searched: str  # and has this value when there is a string.
    parse: Callable[[str], object]


SEARCHABLE_PARTS = (
    SearchablePart("cell", "unit_type", "tree", Tree.parse),
    SearchablePart("attention_program", "attention", "stack", Program.parse),
)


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
    score_deviation_limit: float = setting(
        0.0, "Stops attention from saturating. Try 3; 0 sets no limit.", at_least=0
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
    label_smoothing: float = setting(0.0, "Share of a label that is spread.", at_least=0, below=1)
    num_sampled_softmax: int = setting(
        0, "Train against this many sampled words; 0 is all.", at_least=0
    )
    init_op: str = setting(
        "uniform", "Initial weights.", choices=("uniform", "glorot_normal", "glorot_uniform")
    )
    init_weight: float = setting(0.1, "Half-range of --init_op=uniform.", above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for part in SEARCHABLE_PARTS:
            if text := getattr(self, part.flag):
                self.normalize(part.flag, str(part.parse(text)))
                self.normalize(part.stock_flag, part.when_searched)
            elif getattr(self, part.stock_flag) == part.when_searched:
                raise InputError(f"--{part.stock_flag}={part.when_searched} needs --{part.flag}.")
        if self.label_smoothing and self.num_sampled_softmax:
            raise InputError("--label_smoothing needs the whole softmax: --num_sampled_softmax=0.")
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
        """Gives what trained weights depend on, with settings that mean the same spelt alike."""
        free = {"num_layers", "dropout", "label_smoothing", "num_sampled_softmax"}
        free |= {"init_op", "init_weight"}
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
        """How many of the encoder's top layers are residual, as the tutorial counts them."""
        if not self.residual:
            return 0
        return self.encoder_depth - (2 if self.encoder_type == "gnmt" else 1)

    @property
    def decoder_residual_layers(self) -> int:
        """How many of the decoder's top layers are residual."""
        if not self.residual:
            return 0
        like_encoder = self.encoder_type == "gnmt" and self.encoder_depth == self.decoder_depth
        return self.decoder_depth - (2 if like_encoder else 1)
