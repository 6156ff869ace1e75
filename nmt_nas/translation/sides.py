"""What a model knows of its two languages, and the data that it trains on. No TensorFlow."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.models.gnmt.config import Settings
from nmt_nas.text.config import TextConfig
from nmt_nas.text.corpus import Corpus
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.lines import side_path
from nmt_nas.text.vectors import read_vectors
from nmt_nas.text.vocabulary import Vocabulary, count_tokens


@dataclasses.dataclass(frozen=True)
class Side:
    vocabulary: Vocabulary
    vectors: np.ndarray | None = None  # Pretrained: [vocabulary, width].


@dataclasses.dataclass(frozen=True)
class TrainingData:
    sides: Sequence[Side]
    train: Corpus
    dev_pairs: list[tuple[str, str]]
    text: TextConfig

    @functools.cached_property
    def dev(self) -> Corpus:
        return Corpus(self.dev_pairs, [side.vocabulary for side in self.sides])


def load_training_data(
    folder: DataFolder,
    settings: Settings,
    sides: Sequence[Side] | None = None,
    resegment: Callable[[str], str] = str,
) -> TrainingData:
    """A model that has been trained before brings its own `sides`, and perhaps its own subwords."""
    sides = sides or read_sides(folder, settings)

    def pairs(split: str) -> Iterable[tuple[str, str]]:
        for source, target in folder.pairs(split):
            yield resegment(target if settings.model.language_model else source), resegment(target)

    limits = (settings.batches.src_max_len, settings.batches.tgt_max_len)
    train = Corpus(pairs("train"), [side.vocabulary for side in sides], limits)
    data = TrainingData(sides, train, list(pairs("dev")), folder.config)
    if not (len(train) and len(data.dev)):
        raise InputError(f"{folder.path} has no {'dev' if len(train) else 'training'} pairs.")
    return data


def has_vectors(paths: Mapping[str, Path], language: str) -> bool:
    """One side may do without pretrained vectors, but not all."""
    if not any(map(Path.exists, paths.values())):
        raise InputError(f"--embed_prefix: there is no file such as {paths[language]}.")
    return paths[language].exists()


def read_sides(folder: DataFolder, settings: Settings) -> tuple[Side, Side]:
    config = settings.model
    # Which of the folder's languages make up each embedding table.
    tables = [[1]] if config.language_model else [[0, 1]] if config.share_vocab else [[0], [1]]
    known = folder.vocabularies()
    codes = [(folder.config.src, folder.config.tgt)[languages[0]] for languages in tables]
    paths = {code: side_path(config.embed_prefix, code) for code in codes}
    sides = []
    for languages, code in zip(tables, codes, strict=True):
        vocabulary = Vocabulary(dict.fromkeys(t for i in languages for t in known[i].tokens))
        if 0 < config.vocab_limit < len(vocabulary):
            seen = sum(
                (count_tokens(folder.files("train")[i]) for i in languages), collections.Counter()
            )
            counts = collections.Counter({token: seen[token] for token in vocabulary.tokens})
            vocabulary = Vocabulary.from_counts(counts, size=config.vocab_limit)
        is_frozen = config.embed_prefix and has_vectors(paths, code)
        sides.append(Side(vocabulary, read_vectors(paths[code], vocabulary) if is_frozen else None))
    return sides[0], sides[-1]
