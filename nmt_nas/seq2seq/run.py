"""A model joined to its data and its trainer: what `train` and a search's children both run."""

from collections.abc import Collection

import tensorflow as tf

from nmt_nas.seq2seq.config import Settings
from nmt_nas.seq2seq.inference import Inference
from nmt_nas.seq2seq.sides import TrainingData
from nmt_nas.text import metrics, subwords
from nmt_nas.text.batches import BATCH_SPEC, training_batches
from nmt_nas.text.lines import split_tokens
from nmt_nas.training.devices import Devices
from nmt_nas.training.trainer import Trainer


class TranslationRun:
    def __init__(
        self, settings: Settings, data: TrainingData, devices: Devices | None = None
    ) -> None:
        self._settings, self._data = settings, data
        devices, seed = devices or Devices(), settings.training.random_seed
        with devices.strategy.scope():
            self.model = settings.build_model(data.sides)
        self.model.initialize(seed)
        self.trainer = Trainer(self.model, settings.training, BATCH_SPEC, devices)
        self.inference = Inference(
            self.model, [side.vocabulary for side in data.sides], settings, devices.lanes
        )
        self._order = settings.batch_order(data.train)
        self.steps_per_epoch = self._order.steps_per_epoch

    def batches_from(self, step: int) -> tf.data.Dataset:
        return training_batches(self._data.train, self._order, step)

    def dev_scores(self, names: Collection[str] = ("perplexity", "bleu")) -> dict[str, float]:
        """Perplexity and, if named, the tutorial's BLEU on the data folder's words."""
        with self.trainer.averaged():
            return self.scores_as_is(names)

    def scores_as_is(self, names: Collection[str] = ("perplexity", "bleu")) -> dict[str, float]:
        data = self._data
        scores = {
            "perplexity": self.inference.perplexity(data.dev, self._settings.batches.batch_size)
        }
        if "bleu" in names and not self._settings.model.language_model:
            outputs = self.inference.translate(
                [split_tokens(source) for source, _ in data.dev_pairs]
            )
            scores["bleu"] = metrics.tokenized_bleu(
                [subwords.join(data.subword_option, tokens) for tokens in outputs],
                [metrics.unsegment(target, data.subword_option) for _, target in data.dev_pairs],
            )
        return scores
