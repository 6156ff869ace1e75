"""What a run will take, by a formula. Imports no TensorFlow."""

import dataclasses
import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from nmt_nas.text.corpus import PairLengths
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.training.cost import Load
from nmt_nas.training.speed import Speed
from nmt_nas.translation.data import DataRequest, ModelData
from nmt_nas.translation.settings import TranslationSettings

# Work in Python, as multiples of the time that the stopwatch takes to trace one op.
_IMPORTS = 9000
_READING_A_TOKEN = 0.0015
_TRACING_AN_OP = 9.0  # For training, with its gradient's tape and the graph's optimisation.
_TRACING_AN_OP_TO_SCORE = 4.0
_SCORING_A_SENTENCE = 1.5
# Decoding a token, as a share of training on it. A step's few rows make poor use of a core.
_SHARE_TO_READ = 0.7
_SHARE_FOR_A_HYPOTHESIS = 0.6
_SHARE_WITHOUT_DECODING = 0.15  # Of the time that all the scores take.
_SPEED_NAMES = ("speed", "worker_speed", "core_speed")
# A study or a comparison keeps the version with which it began, and so its sizes and its steps.
# Version 1 reads every nth pair of a large corpus, and version 2 any one of each n.
PLAN_VERSION = 2


class Sample(NamedTuple):
    """What the formula knows of a data folder. It is sent with every child, so it has no text."""

    lengths: PairLengths  # Of pairs from all over the training set.
    share: float  # Of the training set.
    vocab_sizes: tuple[int, int]
    dev_pairs: int


@dataclasses.dataclass(frozen=True)
class Estimate:
    """What a run will take."""

    load: Load
    steps_per_epoch: float
    step_seconds: float
    start_seconds: float  # All that happens once: imports, reading and tracing.
    scoring_seconds: float  # One checkpoint, with its dev scores.

    def seconds(self, steps: int, steps_per_checkpoint: int) -> float:
        scoring = math.ceil(steps / steps_per_checkpoint) * self.scoring_seconds
        return self.start_seconds + steps * self.step_seconds + scoring

    def steps_within(self, seconds: float, steps_per_checkpoint: int) -> int:
        """Gives the most steps that fit, which may be none."""
        period = steps_per_checkpoint * self.step_seconds + self.scoring_seconds
        periods, rest = divmod(max(0.0, seconds - self.start_seconds), period)
        last_steps = max(0.0, rest - self.scoring_seconds) // self.step_seconds
        return int(periods * steps_per_checkpoint + last_steps)


class Estimator:
    """Estimates runs on one data folder and one machine.

    `speed` is that of `train`. Only a search or a limit on latency needs the other two: that of
    one of its workers, and that of one core.
    """

    def __init__(
        self,
        folder: DataFolder,
        speed: Speed,
        worker_speed: Speed | None = None,
        core_speed: Speed | None = None,
        version: int = PLAN_VERSION,
    ) -> None:
        self.folder = folder
        self.speed = speed
        self.worker_speed = worker_speed
        self.core_speed = core_speed
        self.version = version
        self._samples: dict[DataRequest, Sample] = {}
        self._batches: dict[Hashable, tuple[Load, int]] = {}

    def estimate(self, settings: TranslationSettings) -> Estimate:
        return self._estimate(settings, self.speed)

    def worker_seconds(self, settings: TranslationSettings, decodes: bool) -> float:
        """Predicts one child. Its worker has done the imports, and scores it once."""
        speed = self.worker_speed or self.speed
        estimate = self._estimate(settings, speed)
        seconds = estimate.start_seconds - _IMPORTS * speed.tracing
        seconds += settings.training.num_train_steps * estimate.step_seconds
        return seconds + estimate.scoring_seconds * (1 if decodes else _SHARE_WITHOUT_DECODING)

    def median_sentence(self, settings: TranslationSettings) -> Load:
        sample = self._sample(settings.data_request)
        source = float(np.median(sample.lengths.source))
        target = float(np.median(sample.lengths.target)) + 1  # With a marker.
        return Load(1, source, target, source, target, *sample.vocab_sizes)

    def values(self) -> dict[str, Any]:
        """Gives the speeds and the version, for a folder to store."""
        speeds = {name: getattr(self, name) for name in _SPEED_NAMES}
        known = {name: dataclasses.asdict(speed) for name, speed in speeds.items() if speed}
        return {**known, "plan_version": self.version}

    def _estimate(self, settings: TranslationSettings, speed: Speed) -> Estimate:
        sample = self._sample(settings.data_request)
        key = (settings.data_request, settings.batches)
        if key not in self._batches:
            self._batches[key] = _mean_batch(settings, sample)
        load, batches = self._batches[key]
        cost = settings.step_cost(load)
        step_seconds = speed.step_seconds(cost, settings.training)
        steps_per_epoch = batches / sample.share

        tokens = steps_per_epoch * (load.source_tokens + load.target_tokens)
        start = _IMPORTS + tokens * _READING_A_TOKEN
        start += cost.ops * (_TRACING_AN_OP + _TRACING_AN_OP_TO_SCORE)
        share = _SHARE_TO_READ + settings.decoding.hypotheses * _SHARE_FOR_A_HYPOTHESIS
        scoring_seconds = sample.dev_pairs / load.sentences * step_seconds * share
        scoring_seconds += sample.dev_pairs * _SCORING_A_SENTENCE * speed.tracing
        return Estimate(load, steps_per_epoch, step_seconds, start * speed.tracing, scoring_seconds)

    def _sample(self, request: DataRequest) -> Sample:
        if request not in self._samples:
            data = ModelData(self.folder, request)
            corpus, share = data.spread_sample(is_regular=self.version == 1)
            dev_pairs = sum(1 for _ in self.folder.pairs("dev"))
            sizes = (len(corpus.source_vocabulary), len(corpus.target_vocabulary))
            self._samples[request] = Sample(corpus.lengths, share, sizes, dev_pairs)
        return self._samples[request]


def _mean_batch(settings: TranslationSettings, sample: Sample) -> tuple[Load, int]:
    """Gives it with the number of batches. Neither depends on the run's seed."""
    order = settings.from_values(settings.values(), {"random_seed": 0}).batch_order(sample.lengths)
    batches = [order.rows(step) for step in range(order.steps_per_epoch)]
    sources = [sample.lengths.source[rows] for rows in batches]
    targets = [sample.lengths.target[rows] + 1 for rows in batches]  # With a marker.
    source_vocab_size, target_vocab_size = sample.vocab_sizes
    load = Load(
        sentences=len(sample.lengths.source) / len(batches),
        source_tokens=float(np.mean([lengths.sum() for lengths in sources])),
        target_tokens=float(np.mean([lengths.sum() for lengths in targets])),
        source_length=float(np.mean([lengths.max() for lengths in sources])),
        target_length=float(np.mean([lengths.max() for lengths in targets])),
        source_vocab_size=source_vocab_size,
        target_vocab_size=target_vocab_size,
    )
    return load, len(batches)
