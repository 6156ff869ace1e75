"""A reader joined to its data and its trainer: what `train` and a search's children both run."""

import logging
from collections.abc import Collection
from pathlib import Path

import tensorflow as tf

from nmt_nas.search.task import AttentionMap
from nmt_nas.text.batches import pipeline
from nmt_nas.text.order import SortedOrder
from nmt_nas.training import checkpoints
from nmt_nas.training.devices import Devices
from nmt_nas.training.session import PlainSession, Trained, check_same_data, claim
from nmt_nas.training.trainer import Trainer
from squad.answerer import Answerer
from squad.config import Settings
from squad.data_folder import DataFolder
from squad.examples import ReadingData
from squad.model_folder import SETTINGS_FILE, ModelFolder
from squad.reader import BATCH_SPEC, Reader
from squad.scoring import score

_log = logging.getLogger(__name__)
_MAP_CHOICES = 100


class ReadingRun:
    def __init__(
        self, settings: Settings, data: ReadingData, devices: Devices | None = None
    ) -> None:
        self._data = data
        devices, seed = devices or Devices(), settings.training.random_seed
        with devices.strategy.scope():
            self.model = Reader(settings.model, data.glove.vectors)
        self.model.initialize(seed)
        self.trainer = Trainer(self.model, settings.training, BATCH_SPEC, devices)
        self._answerer = Answerer(self.model, data.tokenizer, settings, devices.lanes)
        self._order = SortedOrder(data.train.lengths, seed, examples=settings.batches.batch_size)

    def batches_from(self, step: int) -> tf.data.Dataset:
        return pipeline(lambda n: self._data.train.batch(self._order.rows(n)), step, BATCH_SPEC)

    def dev_scores(self, names: Collection[str] = ("exact_match", "f1")) -> dict[str, float]:
        with self.trainer.averaged():
            found = self._answerer.predict(self._data.scored)
        scores = score(self._data.scored, {name: best.answer for name, best in found.items()})
        return {name: scores[name] for name in names}

    def attention_map(self) -> AttentionMap:
        shortest = min(self._data.scored[:_MAP_CHOICES], key=lambda asked: len(asked.context))
        with self.trainer.averaged():
            return self._answerer.attention_map(shortest)


def train(data: DataFolder, out_dir: Path, settings: Settings, devices: Devices) -> Trained:
    """Trains or resumes. Its scores are on the dev file or the held-out articles."""
    with claim(out_dir, SETTINGS_FILE, devices):
        folder = ModelFolder(out_dir, settings, data.fingerprint())
        if saved := checkpoints.list_checkpoints(out_dir):
            before = ModelFolder.open(out_dir)
            check_same_data(out_dir, before.data_fingerprint, folder.data_fingerprint)
            settings.check_replaces(before.settings, out_dir, keeps_optimizer=True)
        reading = ReadingData.load(data, settings.batches)
        run = ReadingRun(settings, reading, devices)
        session = PlainSession(run.trainer, out_dir, run.dev_scores)
        if saved:
            session.resume(saved)
        if devices.is_chief:
            folder.write_settings()
            reading.glove.write(out_dir)
        parameters, examples = run.trainer.parameters, len(reading.train.lengths)
        _log.info("%s parameters, %s questions.", f"{parameters:,}", f"{examples:,}")
        session.run(run.batches_from)
    return session.result()
