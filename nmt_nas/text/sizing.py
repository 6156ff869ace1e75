"""What `--vocab_size=auto` chooses, from the characters of the training text."""

import collections
import math
from pathlib import Path

from nmt_nas.text.lines import read_line_groups

Characters = collections.Counter[str]
_LEAST_SHARED = 0.25  # German and English share about 0.8, and two scripts next to nothing.


def count_characters(path: Path) -> Characters:
    """Counts a file's characters, apart from spaces."""
    counts = Characters()
    for lines in read_line_groups(path):
        counts.update("".join(lines))
    del counts[" "]
    return counts


def auto_size(characters: Characters) -> int:
    """Gives four times the square root of the text's size in bytes, at most 32,000, in hundreds.

    A small corpus needs few tokens, so that each is seen often enough to learn. There is always
    room for every character, and for a hundred tokens more.
    """
    text_bytes = sum(len(character.encode()) * count for character, count in characters.items())
    size = max(min(4 * math.sqrt(text_bytes), 32_000), len(characters) + 100)
    return 100 * math.ceil(size / 100)


def share_little(source: Characters, target: Characters) -> bool:
    """Tells whether the two sides' distributions of characters overlap by less than a quarter."""
    source_total = source.total()
    target_total = target.total()
    overlap = sum(min(source[key] / source_total, target[key] / target_total) for key in source)
    return overlap < _LEAST_SHARED
