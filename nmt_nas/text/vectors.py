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
    """Each line's number, word and vector, which is None if the line is too short.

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
        width = width or sum(1 for _ in itertools.takewhile(_NUMBER.fullmatch, fields[:0:-1]))
        word = " ".join(fields[: max(1, len(fields) - width)])
        try:
            if not width:
                raise ValueError
            if wanted is None or word in wanted:
                fits = len(fields) > width
                yield number, word, np.array(fields[-width:], np.float32) if fits else None
        except ValueError:
            raise InputError(
                f"{name}, line {number}: expected numbers after {fields[0]!r}."
            ) from None


def read_vectors(path: Path, vocabulary: Vocabulary) -> np.ndarray:
    """[vocabulary, width], zero for the special tokens. Lines of another width are skipped."""
    words = vocabulary.tokens[len(SPECIAL_TOKENS) :]
    found = vector_lines(read_lines(path), path, set(words))
    vectors = {word: vector for _, word, vector in found if vector is not None}
    if missing := [word for word in words if word not in vectors]:
        raise InputError(
            f"{path} has no vector for {len(missing)} of the vocabulary's words, such as "
            f"{missing[0]!r}. Add them there, or take them out of the vocabulary."
        )
    special = [np.zeros_like(vectors[words[0]])] * len(SPECIAL_TOKENS)
    return np.stack([*special, *(vectors[word] for word in words)])
