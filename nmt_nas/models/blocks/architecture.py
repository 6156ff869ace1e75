"""A block model's sublayers: the words of --blocks, looked up by name and checked."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Self

from nmt_nas import plugins
from nmt_nas.errors import InputError
from nmt_nas.models.blocks.config import BlockConfig
from nmt_nas.models.blocks.sublayer import Place, Sublayer
from nmt_nas.models.blocks.sublayers.convolution import Convolution
from nmt_nas.models.blocks.sublayers.cross_attention import CrossAttention
from nmt_nas.models.blocks.sublayers.feed_forward import FeedForward
from nmt_nas.models.blocks.sublayers.recurrence import Recurrence
from nmt_nas.models.blocks.sublayers.self_attention import SelfAttention
from nmt_nas.spaces.blocks import Blocks, Word, Words

BUILT_IN: dict[str, type[Sublayer]] = {
    "self": SelfAttention,
    "cross": CrossAttention,
    "rnn": Recurrence,
    "conv": Convolution,
    "ffn": FeedForward,
}


@dataclasses.dataclass(frozen=True)
class Architecture:
    config: BlockConfig
    encoder: Sequence[Sublayer]  # From the bottom up.
    decoder: Sequence[Sublayer]

    @classmethod
    def of(cls, config: BlockConfig) -> Self:
        """Raises `InputError` unless the settings make a model that can translate."""
        blocks = Blocks.parse(config.blocks)
        encoder = [_read(word, Place(config, is_decoder=False)) for word in blocks.encoder]
        decoder = [_read(word, Place(config, is_decoder=True)) for word in blocks.decoder]
        if not any(sublayer.reads_source for sublayer in decoder):
            raise InputError("Without `cross` in --blocks, the decoder cannot see the source.")
        return cls(config, encoder, decoder)

    def canonical(self) -> Blocks:
        """Gives the one spelling that stands for all which make this model."""
        blocks = Blocks.parse(self.config.blocks)
        return Blocks(
            _respelt(blocks.encoder, self.encoder), _respelt(blocks.decoder, self.decoder)
        )

    def placed(self) -> Iterator[tuple[Sublayer, Place]]:
        for is_decoder, side in ((False, self.encoder), (True, self.decoder)):
            for sublayer in side:
                yield sublayer, Place(self.config, is_decoder)


def _read(word: Word, place: Place) -> Sublayer:
    kinds: dict[str, type[Sublayer]] = plugins.beside(BUILT_IN, plugins.SUBLAYERS)
    where = (
        f"--blocks has {str(word)[:60]!r} in the {'decoder' if place.is_decoder else 'encoder'}."
    )
    if word.name not in kinds:
        raise InputError(f"{where} A sublayer is one of: {', '.join(kinds)}.")
    try:
        return kinds[word.name].parse(word.options, place)
    except InputError as error:
        raise InputError(f"{where} {error}") from None


def _respelt(words: Words, sublayers: Sequence[Sublayer]) -> Words:
    pairs = zip(words, sublayers, strict=True)
    return tuple(Word(word.name, tuple(sublayer.options())) for word, sublayer in pairs)
