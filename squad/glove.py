"""The frozen word vectors, as data and model folders keep them."""

import dataclasses
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.files import read_arrays, write_array, write_lines
from nmt_nas.text.vectors import vector_lines

_WORDS = "words.json"
_VECTORS = "vectors.npy"
FILES = (_WORDS, _VECTORS)


@dataclasses.dataclass(frozen=True)
class Glove:
    """The vectors of a file's words, seen in training or not, in its order: commonest first."""

    words: list[str]
    vectors: np.ndarray  # [words, width]

    @classmethod
    def parse(cls, lines: Iterable[str], name: object, limit: int = 0) -> Self:
        """Reads GloVe or word2vec text, up to `limit` words if that is not 0.

        A word that comes twice keeps its first vector. `name` is the file's name in errors.
        """
        found: dict[str, np.ndarray] = {}
        for number, word, vector in vector_lines(lines, name):
            if vector is None or not np.isfinite(vector).all():
                problem = "too few numbers" if vector is None else "a number that is not finite"
                raise InputError(f"{name}, line {number}: {word!r} has {problem}.")
            found.setdefault(word, vector)
            if len(found) == limit:
                break
        if not found:
            raise InputError(f"{name} has no word vectors.")
        return cls(list(found), np.stack(list(found.values())))

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Reads the files that `write` has left in a folder."""
        try:
            words = json.loads((folder / _WORDS).read_text(encoding="utf-8"))
        except ValueError as error:
            raise InputError(f"{folder / _WORDS} is damaged: {error}") from None
        return cls(words, read_arrays(folder / _VECTORS))

    def write(self, folder: Path) -> None:
        write_lines(folder / _WORDS, [json.dumps(self.words)])
        write_array(folder / _VECTORS, self.vectors)
