"""What a model knows of its two languages, the source side and the target side. No TensorFlow."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.text.config import SOURCE, TARGET
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.lines import read_lines, side_path
from nmt_nas.text.rescaling import rescaled
from nmt_nas.text.vectors import read_vectors
from nmt_nas.text.vocabulary import Vocabulary, count_tokens


@dataclasses.dataclass(frozen=True)
class Side:
    vocabulary: Vocabulary
    vectors: np.ndarray | None = None  # Pretrained: [vocabulary, width].
    counts: np.ndarray | None = None  # Of each token in the training text. Only training has them.


@dataclasses.dataclass(frozen=True)
class VocabularyPlan:
    """How a model makes its embedding tables from a data folder's vocabularies."""

    is_shared: bool = False  # One table holds both languages.
    limit: int = 0  # A table keeps so many of its most frequent tokens; 0 keeps all.
    embed_prefix: str = ""  # Frozen vectors are in <prefix>.<language>.
    is_target_only: bool = False
    scale: float = 1.0  # At any other, the model has SentencePiece of its own.
    drops_unseen: bool = False  # A table keeps only tokens that its training text has.

    @property
    def tables(self) -> list[list[int]]:
        """The sides whose tokens each table holds."""
        if self.is_target_only:
            return [[TARGET]]
        if self.is_shared:
            return [[SOURCE, TARGET]]
        return [[SOURCE], [TARGET]]


def read_sides(folder: DataFolder, plan: VocabularyPlan) -> tuple[Side, Side]:
    """Gives the source and the target, which are one object if they share a table."""
    table_languages = [folder.config.suffixes[table[0]] for table in plan.tables]
    paths = {language: side_path(plan.embed_prefix, language) for language in table_languages}
    sides = []
    for table, language in zip(plan.tables, table_languages, strict=True):
        vocabulary = _table_vocabulary(folder, table, plan)
        vectors = None
        if plan.embed_prefix and has_vectors(paths, language):
            vectors = read_vectors(paths[language], vocabulary)
        sides.append(Side(vocabulary, vectors))
    return sides[0], sides[-1]


def has_vectors(paths: Mapping[str, Path], language: str) -> bool:
    """One side may do without pretrained vectors, but not all."""
    if not any(path.exists() for path in paths.values()):
        raise InputError(f"--embed_prefix: there is no file such as {paths[language]}.")
    return paths[language].exists()


def _table_vocabulary(folder: DataFolder, table: Sequence[int], plan: VocabularyPlan) -> Vocabulary:
    limit = plan.limit
    known = folder.vocabularies() if plan.scale == 1 else rescaled(folder, plan.scale).vocabularies
    vocabulary = Vocabulary(dict.fromkeys(token for side in table for token in known[side].tokens))
    if not (plan.drops_unseen or 0 < limit < len(vocabulary)):
        return vocabulary
    seen = collections.Counter[str]()
    for side in table:
        seen += _training_counts(folder, side, plan.scale)
    counts = collections.Counter({token: seen[token] for token in vocabulary.tokens})
    return Vocabulary.from_counts(counts, size=limit)


def _training_counts(folder: DataFolder, side: int, scale: float) -> collections.Counter[str]:
    path = folder.files("train")[side]
    if scale == 1:
        return count_tokens(path)
    tokenizer = rescaled(folder, scale).tokenizer
    lines = (tokenizer.split_again(line, side) for line in read_lines(path))
    return collections.Counter(token for line in lines for token in line)
