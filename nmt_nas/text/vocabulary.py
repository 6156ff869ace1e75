"""Vocabularies: one token a line, whose id is the line's index."""

import collections
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from nmt_nas.errors import InputError
from nmt_nas.files import write_lines
from nmt_nas.text.lines import read_lines, split_tokens

START_TOKEN = "<s>"
SPECIAL_TOKENS = ("<unk>", START_TOKEN, "</s>")
UNKNOWN_ID = 0
# A token and its count, as fairseq and subword-nmt write them, or its score, as SentencePiece does.
_COUNT_LAST = re.compile(r"([^ \t]+)[ \t]+-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
_COUNT_FIRST = re.compile(r"\d+[ \t]+([^ \t]+)")  # As `uniq -c` writes them.


def count_tokens(path: Path) -> collections.Counter[str]:
    return collections.Counter(token for line in read_lines(path) for token in split_tokens(line))


class Vocabulary:
    def __init__(self, tokens: Iterable[str], sos: str = "<s>", eos: str = "</s>") -> None:
        self.tokens = tuple(tokens)
        self._ids = {token: index for index, token in enumerate(self.tokens)}
        self.sos_id = self._ids.get(sos, UNKNOWN_ID)
        self.eos_id = self._ids.get(eos, UNKNOWN_ID)

    @classmethod
    def from_counts(
        cls, counts: collections.Counter[str], min_count: int = 1, size: int = 0
    ) -> Self:
        """Lists the special tokens, then the most frequent first. A `size` of 0 sets no limit."""
        frequent = [token for token, count in counts.items() if count >= min_count]
        frequent.sort(key=lambda token: (-counts[token], token))
        tokens = [*SPECIAL_TOKENS, *(token for token in frequent if token not in SPECIAL_TOKENS)]
        if size:
            tokens = tokens[: max(size, len(SPECIAL_TOKENS))]
        return cls(tokens)

    @classmethod
    def read(
        cls, path: Path, sos: str = "<s>", eos: str = "</s>", check_special_token: bool = True
    ) -> Self:
        """Reads one token a line, with or without a count beside it.

        With `check_special_token`, the special tokens are put first if they are not there.
        """
        lines = [line.strip(" \t") for line in read_lines(path)]
        while lines and not lines[-1]:
            lines.pop()
        tokens = _without_counts(lines, path, markers={*SPECIAL_TOKENS, sos, eos})
        _check_no_repeats(tokens, path)
        if check_special_token:
            if len(tokens) < len(SPECIAL_TOKENS):
                raise InputError(f"{path} has fewer than three entries.")
            special = [SPECIAL_TOKENS[UNKNOWN_ID], sos, eos]
            tokens = special + [token for token in tokens if token not in special]
        return cls(tokens, sos, eos)

    def write(self, path: Path) -> None:
        write_lines(path, self.tokens)

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, tokens: Iterable[str]) -> list[int]:
        return [self._ids.get(token, UNKNOWN_ID) for token in tokens]

    def decode(self, ids: Sequence[int]) -> list[str]:
        """Gives the tokens before the first end marker."""
        ids = list(ids)
        end = ids.index(self.eos_id) if self.eos_id in ids else len(ids)
        return [self.tokens[index] for index in ids[:end]]


def _without_counts(lines: list[str], path: Path, markers: set[str]) -> list[str]:
    """Takes the counts off, if most lines have two fields. A marker needs no count."""
    entries = [line for line in lines if line and line not in markers]
    if 2 * sum(" " in line or "\t" in line for line in entries) <= len(entries):
        return lines
    layout = max(_COUNT_LAST, _COUNT_FIRST, key=lambda layout: _count_matches(layout, entries))
    tokens = []
    for number, line in enumerate(lines, start=1):
        match = layout.fullmatch(line)
        if match:
            tokens.append(match[1])
        elif line in markers:
            tokens.append(line)
        elif line:
            raise InputError(
                f"{path}, line {number}: {line[:40]!r} is not a token and a count. A vocabulary "
                "has one token a line, and a count beside all of them or none."
            )
    return tokens


def _count_matches(layout: re.Pattern[str], lines: list[str]) -> int:
    return sum(1 for line in lines if layout.fullmatch(line))


def _check_no_repeats(tokens: list[str], path: Path) -> None:
    first_lines: dict[str, int] = {}
    for number, token in enumerate(tokens, start=1):
        if token in first_lines:
            raise InputError(
                f"{path}, line {number}: {token!r} is already on line {first_lines[token]}."
            )
        first_lines[token] = number
