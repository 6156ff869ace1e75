"""Stops a run whose dev score has ceased to improve."""

import math

import numpy as np

from nmt_nas.training.checkpoints import Tensors
from nmt_nas.training.config import TrainingConfig


class EarlyStopping:
    def __init__(self, config: TrainingConfig) -> None:
        self.metric, self.patience = config.early_stopping_metric, config.early_stopping_patience
        self._name = f"early_stopping/{self.metric}"
        self._best, self._misses = -math.inf, 0

    @property
    def should_stop(self) -> bool:
        return 0 < self.patience <= self._misses

    def improves(self, score: float) -> bool:
        """Takes in one evaluation."""
        gain = -score if self.metric == "perplexity" else score
        self._misses = 0 if gain > self._best else self._misses + 1
        self._best = max(self._best, gain)
        return self._misses == 0

    def state(self) -> Tensors:
        return {self._name: np.array([self._best, self._misses])} if self.patience else {}

    def restore(self, tensors: Tensors) -> None:
        if self._name in tensors:
            self._best, self._misses = float(tensors[self._name][0]), int(tensors[self._name][1])
