"""The string that lists a block model's sublayers.

    3x:conv+self+ffn/self+cross:8+ffn:512:relu

A slash parts the encoder from the decoder. Commas part a side's *groups*, and `3x:` repeats one.
Plus signs join a group's *words*, one for each sublayer: its name, then its options after colons.
What a name and its options mean is up to `models/blocks/sublayers/`.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from nmt_nas.errors import InputError

MAX_SUBLAYERS = 256  # For each side.
EXAMPLE = "3x:self+ffn/2x:self+cross+ffn"
_MOST_CHARACTERS = 100_000
_REPEATS = re.compile(r"([0-9]{1,9})x:")
_WORD = re.compile(r"[a-z][a-z0-9_]*(:[a-z0-9_.]+)*")


class Word(NamedTuple):
    name: str
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ":".join([self.name, *self.options])


Words = tuple[Word, ...]


class Blocks(NamedTuple):
    """The words of both sides, from the bottom up, with every repeat written out."""

    encoder: Words
    decoder: Words

    @classmethod
    def parse(cls, text: str) -> Self:
        if len(text) > _MOST_CHARACTERS:
            raise InputError(f"--blocks is over the limit of {_MOST_CHARACTERS:,} characters.")
        sides = re.sub(r"\s*([/,+:.])\s*", r"\1", text.strip().lower()).split("/")
        if len(sides) != 2:
            raise InputError(
                f"--blocks needs one slash, between the encoder and the decoder: {EXAMPLE}."
            )
        return cls(_parse_side(sides[0], "encoder"), _parse_side(sides[1], "decoder"))

    def __str__(self) -> str:
        """Spells the blocks in one way, however their repeats were grouped when they were read."""
        return f"{_spell_side(self.encoder)}/{_spell_side(self.decoder)}"


def _parse_side(text: str, side: str) -> Words:
    words: list[Word] = []
    for group in text.split(","):
        repeats = _REPEATS.match(group)
        count = int(repeats[1]) if repeats else 1
        if not count:
            raise InputError(f"--blocks repeats a group of the {side} 0 times. Leave it out.")
        spelt = group[repeats.end() :] if repeats else group
        own = [_parse_word(word, side) for word in spelt.split("+")]
        if len(words) + count * len(own) > MAX_SUBLAYERS:
            raise InputError(
                f"--blocks gives the {side} over {MAX_SUBLAYERS} sublayers, the limit."
            )
        words += count * own
    return tuple(words)


def _parse_word(text: str, side: str) -> Word:
    if not _WORD.fullmatch(text):
        raise InputError(
            f"--blocks has {text[:40]!r} where the {side} needs a sublayer, as in {EXAMPLE}."
        )
    name, *options = text.split(":")
    return Word(name, tuple(options))


def _spell_side(words: Words) -> str:
    groups: list[tuple[int, Words]] = []
    while words:
        count, period = _longest_repeat(words)
        if count == 1 and groups and groups[-1][0] == 1:
            groups[-1] = (1, groups[-1][1] + words[:1])
        else:
            groups.append((count, words[:period]))
        words = words[count * period :]
    return ",".join(_spell_group(count, group) for count, group in groups)


def _longest_repeat(words: Sequence[Word]) -> tuple[int, int]:
    """Gives the count and period of the repeat that covers most of the start, or else (1, 1)."""
    best_count = 1
    best_period = 1
    for period in range(1, len(words) // 2 + 1):
        count = 1
        while words[count * period : (count + 1) * period] == words[:period]:
            count += 1
        if count > 1 and count * period > best_count * best_period:
            best_count = count
            best_period = period
    return best_count, best_period


def _spell_group(count: int, words: Words) -> str:
    spelt = "+".join(map(str, words))
    return spelt if count == 1 else f"{count}x:{spelt}"
