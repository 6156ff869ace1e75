"""What a model knows of its two languages, and the data that it trains on. No TensorFlow."""

import collections
import dataclasses
from collections.abc import Iterable

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.seq2seq.config import ModelConfig, Settings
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
    sides: tuple[Side, Side]
    train: Corpus
    dev: Corpus
    dev_pairs: list[tuple[str, str]]
    subword_option: str


def load_training_data(folder: DataFolder, settings: Settings) -> TrainingData:
    sides = _sides(folder, settings.model)
    vocabularies = [side.vocabulary for side in sides]

    def pairs(split: str) -> Iterable[tuple[str, str]]:
        is_one_sided = settings.model.language_model
        return (
            (target if is_one_sided else source, target) for source, target in folder.pairs(split)
        )

    limits = (settings.batches.src_max_len, settings.batches.tgt_max_len)
    dev_pairs = list(pairs("dev"))
    train, dev = Corpus(pairs("train"), vocabularies, limits), Corpus(dev_pairs, vocabularies)
    if not (len(train) and len(dev)):
        raise InputError(f"{folder.path} has no {'dev' if len(train) else 'training'} pairs.")
    return TrainingData(sides, train, dev, dev_pairs, folder.config.subword_option)


def _sides(folder: DataFolder, config: ModelConfig) -> tuple[Side, Side]:
    # Which of the folder's languages make up each embedding table.
    tables = [[1]] if config.language_model else [[0, 1]] if config.share_vocab else [[0], [1]]
    known = folder.vocabularies()
    sides = []
    for languages in tables:
        vocabulary = Vocabulary(dict.fromkeys(t for i in languages for t in known[i].tokens))
        if 0 < config.vocab_limit < len(vocabulary):
            seen = sum(
                (count_tokens(folder.files("train")[i]) for i in languages), collections.Counter()
            )
            counts = collections.Counter({token: seen[token] for token in vocabulary.tokens})
            vocabulary = Vocabulary.from_counts(counts, size=config.vocab_limit)
        path = side_path(config.embed_prefix, (folder.config.src, folder.config.tgt)[languages[0]])
        has_vectors = config.embed_prefix and path.exists()
        sides.append(Side(vocabulary, read_vectors(path, vocabulary) if has_vectors else None))
    if config.embed_prefix and all(side.vectors is None for side in sides):
        raise InputError(f"--embed_prefix: there is no file such as {path}.")
    return sides[0], sides[-1]
