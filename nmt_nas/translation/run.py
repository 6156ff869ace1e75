"""A translation model joined to its data and its trainer."""

from collections.abc import Collection

import tensorflow as tf

from nmt_nas.scores import AttentionMap, Sample
from nmt_nas.text.batches import BATCH_SPEC, training_batches
from nmt_nas.text.lines import split_tokens
from nmt_nas.training.devices import Devices
from nmt_nas.training.run import Run
from nmt_nas.training.trainer import Trainer
from nmt_nas.translation.data import TrainingData
from nmt_nas.translation.inference import Inference
from nmt_nas.translation.scoring import DECODED, Scorer
from nmt_nas.translation.settings import TranslationSettings

# An attention map is of the dev pair, among the first hundred, that is nearest to a handy length.
_MAP_CHOICES = 100
_MAP_TOKENS = 12
_MOST_MAP_TOKENS = 36


class TranslationRun(Run):
    def __init__(
        self, settings: TranslationSettings, data: TrainingData, devices: Devices | None = None
    ) -> None:
        self._settings = settings
        self.data = data
        devices = devices or Devices()
        with devices.strategy.scope():
            self.model = settings.build_model(data.sides)
        self.model.initialize(settings.training.random_seed)
        self.trainer = Trainer(self.model, settings.training, BATCH_SPEC, devices)
        vocabularies = [side.vocabulary for side in data.sides]
        self.inference = Inference(self.model, vocabularies, settings, devices.lanes)
        self._order = settings.batch_order(data.train.lengths)
        self.steps_per_epoch = self._order.steps_per_epoch
        self._samples: list[Sample] = []

    def batches_from(self, step: int) -> tf.data.Dataset:
        return training_batches(self.data.train, self._order, step)

    def scores_as_is(self, names: Collection[str]) -> dict[str, float]:
        scorer = Scorer(self.inference, self.data.dev)
        scores = scorer.scores(names, self._settings.scoring_batch_size)
        has_decoded = any(metric.name in names for metric in DECODED)
        self._samples = scorer.samples() if has_decoded else []
        return scores

    def samples(self) -> list[Sample]:
        return self._samples

    def attention_map(self) -> AttentionMap | None:
        """Shows where the model attends while it reads a reference."""
        if not self._settings.has_alignments:
            return None
        pairs = [list(map(split_tokens, pair)) for pair in self.data.dev.pairs[:_MAP_CHOICES]]
        handiest = min(pairs, key=lambda pair: abs(max(map(len, pair)) - _MAP_TOKENS))
        source, target = (tokens[:_MOST_MAP_TOKENS] for tokens in handiest)
        source_ids = self.inference.source.encode(source)
        target_ids = self.inference.target.encode(target)
        with self.trainer.averaged():
            weights = self.inference.alignment(source_ids, target_ids)
        return AttentionMap.of(target[: len(weights)], source, weights)
