"""A run: one model, joined to its data and its trainer. `fit` moves it forward."""

import abc
from collections.abc import Collection, Iterable
from typing import Any

from nmt_nas.scores import AttentionMap, Sample
from nmt_nas.training.trainer import Trainer


class Run(abc.ABC):
    trainer: Trainer

    @abc.abstractmethod
    def batches_from(self, step: int) -> Iterable[Any]:
        """Gives the batches that follow `step` updates. They depend only on the seed and step."""

    @abc.abstractmethod
    def scores_as_is(self, names: Collection[str]) -> dict[str, float]:
        """Scores the weights that the model holds now, on dev data."""

    @abc.abstractmethod
    def attention_map(self) -> AttentionMap | None:
        """Shows the model's attention, if it has any, on one dev example."""

    def samples(self) -> list[Sample]:
        """Gives a few dev examples with their outputs, if the last scores needed outputs."""
        return []

    def dev_scores(self, names: Collection[str]) -> dict[str, float]:
        """Scores the moving average of the weights, if the run keeps one, or else the weights."""
        with self.trainer.averaged():
            return self.scores_as_is(names)
