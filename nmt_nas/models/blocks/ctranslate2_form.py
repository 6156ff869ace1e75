"""Which block models CTranslate2 can run. Its one model is a Transformer, with some options."""

import itertools
from collections.abc import Sequence

from nmt_nas.models.blocks.architecture import Architecture
from nmt_nas.models.blocks.config import BlockConfig
from nmt_nas.models.blocks.heads import DOT_PRODUCT, Attention
from nmt_nas.models.blocks.sublayer import Sublayer
from nmt_nas.models.blocks.sublayers.feed_forward import FeedForward
from nmt_nas.spaces.blocks import Words

LAYERS = {"encoder": ("self", "ffn"), "decoder": ("self", "cross", "ffn")}
# The engine has one function for a side, and any layer may gate it. max(x, 0)² is max(x, 0) * x.
FUNCTIONS = {"relu": "RELU", "relu2": "RELU", "reglu": "RELU", "swish": "SWISH", "swiglu": "SWISH"}


def obstacle(config: BlockConfig) -> str:
    """Names the first sublayer that the engine cannot express, and why. '' if there is none."""
    architecture = Architecture.of(config)
    blocks = architecture.canonical()
    in_encoder = _on_side("encoder", blocks.encoder, architecture.encoder, config)
    return in_encoder or _on_side("decoder", blocks.decoder, architecture.decoder, config)


def _on_side(side: str, words: Words, sublayers: Sequence[Sublayer], config: BlockConfig) -> str:
    layer = LAYERS[side]
    only_those = f"its layers there are {'+'.join(layer)}"
    places = zip(words, sublayers, itertools.cycle(layer), strict=False)
    for number, (word, sublayer, wanted) in enumerate(places, start=1):
        reason = only_those if word.name != wanted else _unlike(sublayer, sublayers, config)
        if reason:
            return f"CTranslate2 cannot run `{word}`, sublayer {number} of the {side}: {reason}."
    if missing := layer[len(words) % len(layer) or len(layer) :]:
        return f"CTranslate2 needs `{missing[0]}` after the {side}'s last sublayer: {only_those}."
    return ""


def _unlike(sublayer: Sublayer, side: Sequence[Sublayer], config: BlockConfig) -> str:
    """Says how a sublayer of the right kind differs from the engine's."""
    if isinstance(sublayer, FeedForward):
        first = next(one for one in side if isinstance(one, FeedForward))
        if FUNCTIONS[sublayer.activation] != FUNCTIONS[first.activation]:
            return "a side cannot mix ReLU and swish"
        return ""
    if not isinstance(sublayer, Attention):
        return "a plugin has replaced it"
    if sublayer.program != DOT_PRODUCT:
        return "its only score is the dot product"
    if sublayer.heads != next(one for one in side if isinstance(one, Attention)).heads:
        return "all attention on a side has the same number of heads"
    if sublayer.reads_source and config.qk_norm and sublayer.heads > 1:
        return "it normalises these queries across all heads, so train with --noqk_norm"
    return ""
