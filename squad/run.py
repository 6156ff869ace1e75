"""A reader joined to its data and its trainer."""

from collections.abc import Collection

import tensorflow as tf

from nmt_nas.scores import AttentionMap
from nmt_nas.text.batches import pipeline
from nmt_nas.text.order import SortedOrder
from nmt_nas.training.devices import Devices
from nmt_nas.training.run import Run
from nmt_nas.training.trainer import Trainer
from squad.answerer import Answerer
from squad.config import Settings
from squad.examples import ReadingData
from squad.reader import BATCH_SPEC, Reader
from squad.scoring import score

_MAP_CHOICES = 100


class ReadingRun(Run):
    def __init__(
        self, settings: Settings, data: ReadingData, devices: Devices | None = None
    ) -> None:
        self.data = data
        devices = devices or Devices()
        seed = settings.training.random_seed
        with devices.strategy.scope():
            self.model = Reader(settings.model, data.glove.vectors)
        self.model.initialize(seed)
        self.trainer = Trainer(self.model, settings.training, BATCH_SPEC, devices)
        self._answerer = Answerer(self.model, data.tokenizer, settings, devices.lanes)
        self._order = SortedOrder(data.train.lengths, seed, examples=settings.batches.batch_size)

    def batches_from(self, step: int) -> tf.data.Dataset:
        return pipeline(lambda n: self.data.train.batch(self._order.rows(n)), step, BATCH_SPEC)

    def scores_as_is(self, names: Collection[str]) -> dict[str, float]:
        found = self._answerer.predict(self.data.scored)
        scores = score(self.data.scored, {name: best.answer for name, best in found.items()})
        return {name: scores[name] for name in names}

    def attention_map(self) -> AttentionMap:
        shortest = min(self.data.scored[:_MAP_CHOICES], key=lambda asked: len(asked.context))
        with self.trainer.averaged():
            return self._answerer.attention_map(shortest)
