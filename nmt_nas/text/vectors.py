"""Pretrained word vectors in the GloVe and word2vec text formats."""

import itertools
import re
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.text.lines import read_lines, split_tokens
from nmt_nas.text.vocabulary import SPECIAL_TOKENS, Vocabulary

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def vector_lines(
    lines: Iterable[str], name: object, wanted: Container[str] | None = None
) -> Iterator[tuple[int, str, np.ndarray | None]]:
    """Yields each line's number, word and vector, which is None if the line is too short.

    A word may hold spaces. The width is that of the word2vec header, or of the first line.
    """
    width = 0
    for number, line in enumerate(lines, start=1):
        fields = split_tokens(line.replace("\t", " "))
        if not width and len(fields) == 2 and all(map(str.isdecimal, fields)):
            width = int(fields[1])
            continue
        if not fields:
            continue
        width = width or _count_last_numbers(fields)
        if not width:
            raise _no_numbers(name, number, fields[0])
        word = " ".join(fields[: max(1, len(fields) - width)])
        if wanted is not None and word not in wanted:
            continue
        try:
            vector = np.array(fields[-width:], np.float32) if len(fields) > width else None
        except ValueError:
            raise _no_numbers(name, number, fields[0]) from None
        yield number, word, vector


def _count_last_numbers(fields: list[str]) -> int:
    """The first field is part of the word, even if it is a number."""
    return len(list(itertools.takewhile(_NUMBER.fullmatch, reversed(fields[1:]))))


def _no_numbers(name: object, line_number: int, word: str) -> InputError:
    return InputError(f"{name}, line {line_number}: expected numbers after {word!r}.")


def read_vectors(path: Path, vocabulary: Vocabulary) -> np.ndarray:
    """Gives [vocabulary, width], zero for special tokens. Lines of another width are skipped."""
    words = vocabulary.tokens[len(SPECIAL_TOKENS) :]
    found = vector_lines(read_lines(path), path, set(words))
    vectors = {word: vector for _, word, vector in found if vector is not None}
    missing = [word for word in words if word not in vectors]
    if missing:
        raise InputError(
            f"{path} has no vector for {len(missing)} of the vocabulary's words, such as "
            f"{missing[0]!r}. Add them there, or take them out of the vocabulary."
        )
    special = [np.zeros_like(vectors[words[0]])] * len(SPECIAL_TOKENS)
    return np.stack([*special, *(vectors[word] for word in words)])
