"""Vocabularies: one token a line, whose id is the line's index."""

import collections
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from nmt_nas.errors import InputError
from nmt_nas.files import write_lines
from nmt_nas.text.lines import read_lines, split_tokens

SPECIAL_TOKENS = ("<unk>", "<s>", "</s>")
UNKNOWN_ID = 0


def count_tokens(path: Path) -> collections.Counter[str]:
    return collections.Counter(token for line in read_lines(path) for token in split_tokens(line))


class Vocabulary:
    def __init__(self, tokens: Iterable[str], sos: str = "<s>", eos: str = "</s>") -> None:
        self.tokens = tuple(tokens)
        self._ids = {token: index for index, token in enumerate(self.tokens)}
        self.sos_id, self.eos_id = self.encode([sos, eos])

    @classmethod
    def from_counts(
        cls, counts: collections.Counter[str], min_count: int = 1, size: int = 0
    ) -> Self:
        """The special tokens, then the most frequent first. A `size` of 0 sets no limit."""
        kept = (t for t, n in counts.items() if n >= min_count and t not in SPECIAL_TOKENS)
        tokens = [*SPECIAL_TOKENS, *sorted(kept, key=lambda token: (-counts[token], token))]
        return cls(tokens[: max(size, len(SPECIAL_TOKENS))] if size else tokens)

    @classmethod
    def read(
        cls, path: Path, sos: str = "<s>", eos: str = "</s>", check_special_token: bool = True
    ) -> Self:
        """With `check_special_token`, the special tokens are put first if they are not there."""
        tokens = [line.strip(" \t") for line in read_lines(path)]
        while tokens and not tokens[-1]:
            tokens.pop()
        first_lines: dict[str, int] = {}
        for number, token in enumerate(tokens, start=1):
            if first_lines.setdefault(token, number) != number:
                raise InputError(
                    f"{path}, line {number}: {token!r} is already on line {first_lines[token]}."
                )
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
        """The tokens before the first end marker."""
        ids = list(ids)
        end = ids.index(self.eos_id) if self.eos_id in ids else len(ids)
        return [self.tokens[index] for index in ids[:end]]
