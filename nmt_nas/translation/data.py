"""A data folder as one model sees it: in that model's tokens and ids. No TensorFlow."""

import dataclasses
import functools
import itertools
import logging
import math
from collections.abc import Container, Iterator, Sequence
from typing import Protocol, Self

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.text.config import SOURCE, TARGET
from nmt_nas.text.corpus import Corpus
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.rescaling import rescaled
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.translation.sides import Side, VocabularyPlan, read_sides

_log = logging.getLogger(__name__)
_SAMPLE_PAIRS = 20_000
_MOSTLY = 0.5
Pair = tuple[str, str]


@dataclasses.dataclass(frozen=True)
class DataRequest:
    """All that a model's settings decide about its data."""

    plan: VocabularyPlan
    length_limits: tuple[int, int]  # Longer training sources and targets are cut; 0 cuts none.


@dataclasses.dataclass(frozen=True)
class HeldOut:
    """A dev or test set."""

    pairs: list[Pair]  # The model's tokens, between spaces.
    sides: Sequence[Side]
    tokenizer: Tokenizer
    raw_targets: list[str] | None = None  # As the user wrote them, if the folder has kept that.

    @functools.cached_property
    def corpus(self) -> Corpus:
        return Corpus(self.pairs, [side.vocabulary for side in self.sides])


@dataclasses.dataclass(frozen=True)
class TrainingData:
    sides: Sequence[Side]
    train: Corpus
    dev: HeldOut


class HasText(Protocol):
    """A model folder."""

    @property
    def sides(self) -> Sequence[Side]: ...

    def tokenizer(self) -> Tokenizer: ...


class ModelData:
    """A model that has been trained before brings its own `sides`, and perhaps a `tokenizer`."""

    def __init__(
        self,
        folder: DataFolder,
        request: DataRequest,
        sides: Sequence[Side] | None = None,
        tokenizer: Tokenizer | None = None,
    ) -> None:
        self._folder = folder
        self._request = request
        if not sides and request.plan.scale != 1:
            tokenizer = rescaled(folder, request.plan.scale).tokenizer
        self._splits_again = tokenizer is not None
        self.sides = sides or read_sides(folder, request.plan)
        self.tokenizer = tokenizer or folder.tokenizer()

    @classmethod
    def of_trained(cls, folder: DataFolder, request: DataRequest, model: HasText) -> Self:
        """Reads the data with that model's vocabularies and subwords."""
        theirs = model.tokenizer()
        inherited = None
        if theirs.has_subword_model and theirs.subword_models != folder.tokenizer().subword_models:
            inherited = Tokenizer(folder.config, *theirs.subword_models)
        return cls(folder, request, model.sides, inherited)

    def for_training(self) -> TrainingData:
        corpus = self.training_corpus()
        source, target = self.sides
        target = dataclasses.replace(target, counts=corpus.target.counts(len(target.vocabulary)))
        data = TrainingData((source, target), corpus, self.held_out("dev"))
        if not len(data.train):
            raise InputError(f"{self._folder.path} has no training pairs.")
        if not len(data.dev.corpus):
            raise InputError(f"{self._folder.path} has no dev pairs.")
        return data

    def training_corpus(self, most_pairs: int | None = None) -> Corpus:
        pairs = itertools.islice(self._pairs("train"), most_pairs)
        vocabularies = [side.vocabulary for side in self.sides]
        return Corpus(pairs, vocabularies, self._request.length_limits)

    def spread_sample(self, is_regular: bool = False) -> tuple[Corpus, float]:
        """Gives a pair from each stretch of the training set, which may be sorted, and their share.

        A regular sample has each stretch's first, which misleads where kinds of line take turns.
        """
        count = sum(1 for _ in self._folder.pairs("train"))
        if not count:
            raise InputError(f"{self._folder.path} has no training pairs.")
        stride = math.ceil(count / _SAMPLE_PAIRS)
        rows = np.arange(0, count, stride)
        if not is_regular:
            # NumPy never changes this generator's numbers, on which a study's plan depends.
            rows += np.random.RandomState(0).randint(stride, size=len(rows))
        pairs = list(self._pairs("train", set(rows.tolist())))
        vocabularies = [side.vocabulary for side in self.sides]
        return Corpus(pairs, vocabularies, self._request.length_limits), len(pairs) / count

    def held_out(self, split: str) -> HeldOut:
        raw_targets = None
        if self._folder.has_raw_text:
            raw_targets = [target for _, target in self._folder.raw_pairs(split)]
        return HeldOut(list(self._pairs(split)), self.sides, self.tokenizer, raw_targets)

    def warn_of_a_sample(self) -> None:
        sample = self.training_corpus(_SAMPLE_PAIRS)
        is_whole = len(sample) < _SAMPLE_PAIRS
        warn_of_losses(sample, "the" if is_whole else f"the first {_SAMPLE_PAIRS:,}")

    def _pairs(self, split: str, rows: Container[int] | None = None) -> Iterator[Pair]:
        for row, (source, target) in enumerate(self._folder.pairs(split)):
            if rows is not None and row not in rows:
                continue
            if self._splits_again:
                source = " ".join(self.tokenizer.split_again(source, SOURCE))
                target = " ".join(self.tokenizer.split_again(target, TARGET))
            yield (target, target) if self._request.plan.is_target_only else (source, target)


def warn_of_losses(corpus: Corpus, which: str = "the") -> None:
    """Warns of training text that the model will not see: what is cut off, or unknown."""
    harms = {
        "target": ("tgt", "so the model learns to stop short"),
        "source": ("src", "so the model learns to invent the rest"),
    }
    for name, (short, harm) in harms.items():
        sentences = getattr(corpus, name)
        if sentences.cut_count:
            _log.warning(
                "%.3g%% of %s training %ss are cut at --%s_max_len=%d, %s. "
                "--%s_max_len=0 keeps them whole.",
                100 * sentences.cut_count / len(corpus),
                which,
                name,
                short,
                sentences.lengths.max(),
                harm,
                short,
            )
        if sentences.unknown_share > _MOSTLY:
            _log.warning(
                "%.0f%% of %s training %ss' tokens are <unk>. Check that the vocabulary fits the "
                "text, or prepare the data with --subword_option=spm.",
                100 * sentences.unknown_share,
                which,
                name,
            )
