"""Stops a run whose dev score has ceased to improve."""

import math

import numpy as np

from nmt_nas.scores import our_metric
from nmt_nas.training.checkpoints import Tensors
from nmt_nas.training.config import TrainingConfig


class EarlyStopping:
    def __init__(self, config: TrainingConfig) -> None:
        self.metric = our_metric(config.early_stopping_metric)
        self.patience = config.early_stopping_patience  # 0 never stops.
        self._tensor_name = f"early_stopping/{self.metric.name}"
        self._best_gain = -math.inf
        self._misses = 0  # Evaluations since the best.

    @property
    def should_stop(self) -> bool:
        return 0 < self.patience <= self._misses

    def improves(self, score: float) -> bool:
        """Takes in one evaluation."""
        gain = self.metric.gain(score)
        if gain > self._best_gain:
            self._best_gain = gain
            self._misses = 0
            return True
        self._misses += 1
        return False

    def state(self) -> Tensors:
        if not self.patience:
            return {}
        return {self._tensor_name: np.array([self._best_gain, self._misses])}

    def restore(self, tensors: Tensors) -> None:
        if self._tensor_name in tensors:
            best_gain, misses = tensors[self._tensor_name]
            self._best_gain = float(best_gain)
            self._misses = int(misses)
