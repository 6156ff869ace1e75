"""`--space=model`: the blocks, shape, recipe and vocabulary of `stock`, searched together.

Sizes, rates and dropout are multiples of what stock's rule chooses. So one candidate means a small
model in a short run and a large one in a long run, and a short run does not favour the small.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from nmt_nas.errors import InputError
from nmt_nas.settings import Value
from nmt_nas.spaces.candidate import spell
from nmt_nas.spaces.changes import ORIGIN, Change, Changes, NamedOr
from nmt_nas.spaces.choice import Choice
from nmt_nas.spaces.paper_spaces import StackSpace, TreeSpace
from nmt_nas.spaces.space import DecisionSpace, Space
from nmt_nas.spaces.stack import Program

_ENCODER_LAYERS = ("conv+self+ffn", "self+ffn", "conv+self+conv+ffn", "conv+rnn+ffn", "conv+ffn")
_DECODER_LAYERS = (
    "conv+self+cross+ffn",
    "self+cross+ffn",
    "conv+cross+ffn",
    "conv+self+cross",
    "conv+self+cross+conv+ffn",
    "rnn+cross+ffn",
)
_OF_SUBLAYERS = {
    "rnn": ("rnn_cell",),
    "conv": ("conv_size",),
    "self": ("self_program",),
    "ffn": ("ffn_expansion", "ffn_activation"),
}
# A setting that is given outright leaves these nothing to change.
_MADE_IDLE_BY = {
    "num_units": ("width_scale",),
    "learning_rate": ("rate_scale",),
    "batch_tokens": ("batch_scale",),
    "dropout": ("dropout_scale",),
    "num_sampled_softmax": ("shortlist_scale",),
    "vocab_limit": ("vocab_scale",),
    "share_vocab": ("split_vocab",),
    "blocks": (
        *("encoder_scale", "decoder_scale", "encoder_layer", "decoder_layer"),
        *("heads", "cross_program"),
        *(flag for flags in _OF_SUBLAYERS.values() for flag in flags),
    ),
}


class _Scores(StackSpace):
    def flaw(self, architecture: str) -> str:
        ignored = Program.parse(architecture).ignores
        return f"The program {architecture} ignores the {ignored}." if ignored else ""


def _one_of(flag: str, options: Sequence[Value], usual: Value, chance: float) -> Change:
    return Change(Choice(flag, options), spell(usual), chance)


def _only_late(flag: str, usual: float) -> Change:
    """No strategy proposes it."""
    return _one_of(flag, [usual], usual, 0.0)


def _latest(*changes: Change) -> list[Change]:
    """Each is added, or replaces that of the same setting."""
    return [*{change.space.flag: change for change in changes}.values()]


class Version(NamedTuple):
    """A study resumes in the version that it began in, since a strategy counts on its decisions."""

    changes: Sequence[Change]
    late: Sequence[str]  # Edits that only a full run can judge. The last round tries each.
    economies: Sequence[str] = ()  # Edits that shorten decoding, the least harmful first.


_FIRST_CHANGES = (
    _one_of("width_scale", (0.5, 0.75, 1.0, 1.25, 1.5), 1.0, 0.35),
    _one_of("encoder_scale", (0.5, 0.75, 1.0, 1.25, 1.5), 1.0, 0.3),
    _one_of("decoder_scale", (0.33, 0.67, 1.0, 1.5), 1.0, 0.35),
    _one_of("vocab_scale", (0.35, 0.6, 1.0, 1.5), 1.0, 0.25),
    _one_of("encoder_layer", _ENCODER_LAYERS, _ENCODER_LAYERS[0], 0.2),
    _one_of("decoder_layer", _DECODER_LAYERS, _DECODER_LAYERS[0], 0.3),
    _one_of("heads", (1, 2, 4, 8), 4, 0.2),
    _one_of("conv_size", (2, 3, 5, 7), 3, 0.15),
    _one_of("ffn_expansion", (1, 2, 3, 4), 2, 0.2),
    _one_of("ffn_activation", ("relu2", "relu", "reglu", "swiglu"), "relu2", 0.15),
    Change(NamedOr("self_program", ["mul"], _Scores(length=4)), "mul", 0.06),
    Change(NamedOr("cross_program", ["mul"], _Scores(length=4)), "mul", 0.1),
    Change(NamedOr("rnn_cell", ["lstm", "gru"], TreeSpace(num_leaves=4)), "lstm", 0.6),
    _one_of("norm_position", (ORIGIN, "before", "after"), ORIGIN, 0.1),  # The rule goes by depth.
    _one_of("positions", ("rotary", "sinusoidal"), "rotary", 0.1),
    _one_of("qk_norm", (True, False), True, 0.15),
    _one_of("embedding_scale", (0.2, 0.4, 1.0), 0.4, 0.15),
    _one_of("rate_scale", (0.5, 0.7, 1.0, 1.4, 2.0), 1.0, 0.3),
    _one_of("batch_scale", (0.5, 0.7, 1.0, 1.4, 2.0), 1.0, 0.25),
    _one_of("weight_decay", (0.03, 0.1, 0.3), 0.1, 0.15),
    # A short run has no dropout, and smoothing raises the loss by which such a run is judged.
    _only_late("dropout_scale", 1.0),
    _only_late("label_smoothing", 0.1),
)
_SECOND_CHANGES = (
    _one_of("vocab_scale", (0.6, 1.0, 1.5, 2.2), 1.0, 0.35),
    _one_of("split_vocab", (False, True), False, 0.2),
    _one_of("shortlist_scale", (0.35, 0.6, 1.0, 1.5), 1.0, 0.3),
    _one_of("embedding_scale", (0.1, 0.2, 0.4, 1.0), 0.4, 0.25),
    _one_of("warmup_share", (0.03, 0.1, 0.25), 0.1, 0.2),
    _one_of("hold_share", (0.0, 0.4), 0.0, 0.2),
    _one_of("muon_momentum", (0.7, 0.85, 0.95), 0.85, 0.2),
)
# A shallow decoder leads a short run and trails a full one, so a strategy would learn to choose it.
_THIRD_CHANGES = (_one_of("decoder_scale", (1.0, 1.5), 1.0, 0.15),)
_DROPOUTS = ("dropout_scale=0.5", "dropout_scale=1.5")
_LATE = (
    *_DROPOUTS,
    # Short runs underrate a deep decoder, and layers with self-attention.
    "decoder_scale=1.5",
    f"decoder_scale=1.0 decoder_layer={_DECODER_LAYERS[0]} encoder_layer={_ENCODER_LAYERS[0]}",
)
_ECONOMIES = (
    "split_vocab=true",
    "qk_norm=false",
    "width_scale=1.0",
    "vocab_scale=1.0",
    "width_scale=0.75",
    "decoder_layer=conv+cross+ffn",
    "ffn_expansion=1",
    "vocab_scale=0.6",
    "decoder_scale=0.33",
    "width_scale=0.5",
)
VERSIONS = {
    1: Version(_FIRST_CHANGES, [*_DROPOUTS, "label_smoothing=0.2"]),
    2: Version(_latest(*_FIRST_CHANGES, *_SECOND_CHANGES), _LATE, _ECONOMIES),
    3: Version(_latest(*_FIRST_CHANGES, *_SECOND_CHANGES, *_THIRD_CHANGES), _LATE, _ECONOMIES),
}


class ModelSpace(Changes):
    def __init__(
        self, version: int, kept: Collection[str] = (), varied: Sequence[Space] = ()
    ) -> None:
        """It leaves the `kept` settings alone. Each of `varied` is added, or replaces its own."""
        own, late, economies = VERSIONS[version]
        taken = {*kept, *(space.flag for space in varied)}
        for name in taken & _MADE_IDLE_BY.keys():
            taken.update(_MADE_IDLE_BY[name])
        changes = [change for change in own if change.space.flag not in taken]
        changes += [Change(space, "") for space in varied if isinstance(space, DecisionSpace)]
        if not changes:
            raise InputError("Every setting of --space=model is kept, so none is left to search.")
        super().__init__(changes, late, economies)

    def idle_flags(self, texts: Mapping[str, str]) -> Iterable[str]:
        if "encoder_layer" in texts and "decoder_layer" in texts:
            layers = f"{texts['encoder_layer']}+{texts['decoder_layer']}"
            for sublayer, flags in _OF_SUBLAYERS.items():
                if sublayer not in layers:
                    yield from flags
