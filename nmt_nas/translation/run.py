"""A model joined to its data and its trainer: what `train` and a search's children both run."""

from collections.abc import Collection, Sequence

import numpy as np
import tensorflow as tf

from nmt_nas.models.gnmt.config import Settings
from nmt_nas.search.task import AttentionMap
from nmt_nas.text import metrics, subwords
from nmt_nas.text.batches import BATCH_SPEC, training_batches
from nmt_nas.text.config import TextConfig
from nmt_nas.text.lines import split_tokens
from nmt_nas.training.devices import Devices
from nmt_nas.training.trainer import Trainer
from nmt_nas.translation.inference import Inference
from nmt_nas.translation.sides import TrainingData

_MAP_TOKENS, _MAP_CHOICES = 12, 100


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
            counts = bleu_statistics(self.inference, data.dev_pairs, data.text)
            scores["bleu"] = float(metrics.bleu_of(counts.sum(axis=0)))
        return scores

    def attention_map(self) -> AttentionMap | None:
        """While the model reads the reference, on the dev pair nearest to a handy size."""
        if not self._settings.model.attends:
            return None
        pairs = (list(map(split_tokens, pair)) for pair in self._data.dev_pairs[:_MAP_CHOICES])
        source, target = min(pairs, key=lambda pair: abs(max(map(len, pair)) - _MAP_TOKENS))
        source, target, inference = (
            source[: 3 * _MAP_TOKENS],
            target[: 3 * _MAP_TOKENS],
            self.inference,
        )
        with self.trainer.averaged():
            ids = inference.source.encode(source), inference.target.encode(target)
            weights = inference.alignment(*ids)
        return AttentionMap.of(target[: len(weights)], source, weights)


def bleu_statistics(
    inference: Inference, pairs: Sequence[tuple[str, str]], text: TextConfig
) -> np.ndarray:
    outputs = inference.translate([split_tokens(source) for source, _ in pairs])
    sides = [
        [subwords.join(text.subword_option, tokens) for tokens in outputs],
        [metrics.unsegment(target, text.subword_option) for _, target in pairs],
    ]
    if text.scores_characters:
        sides = [list(map(metrics.spaced_characters, lines)) for lines in sides]
    return metrics.bleu_statistics(*sides)
