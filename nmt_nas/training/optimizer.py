"""From summed gradients to new weights: clipping, SGD, Adam or Muon, decay and averaging."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from nmt_nas.training import muon
from nmt_nas.training.checkpoints import AVERAGE_SUFFIX
from nmt_nas.training.config import TrainingConfig

ADAM_STEPS = "adam_steps"
_ADAM_SLOTS = {"Adam": "m", "Adam_1": "v"}  # As the tutorial's checkpoints name them.


class Optimizer:
    """Make it under the strategy's scope."""

    def __init__(self, weights: Mapping[str, tf.Variable], config: TrainingConfig) -> None:
        self._weights = weights
        self._config = config
        self._strategy = tf.distribute.get_strategy()
        self.rate = tf.Variable(0.0, trainable=False)
        self._of_muon = {
            name: weight
            for name, weight in weights.items()
            if config.optimizer == "muon" and muon.takes(name, weight)
        }
        self._muon = muon.Muon(self._of_muon, config)
        self.moments: dict[str, tf.Variable] = dict(self._muon.moments)
        # The legacy optimisers are the tutorial's formulas, each as one fused op.
        if config.optimizer == "sgd":
            self._keras = tf.keras.optimizers.legacy.SGD(self.rate.value)
        else:
            self._keras = tf.keras.optimizers.legacy.Adam(
                self.rate.value, config.adam_beta1, config.adam_beta2, config.adam_epsilon
            )
            self.moments[ADAM_STEPS] = self._keras.iterations
            for name, weight in weights.items():
                if name in self._of_muon:
                    continue
                for suffix, slot in _ADAM_SLOTS.items():
                    self.moments[f"{name}/{suffix}"] = self._keras.add_slot(weight, slot)
        self.averages = {
            name + AVERAGE_SUFFIX: tf.Variable(weight.numpy(), trainable=False)
            for name, weight in weights.items()
            if config.average_decay
        }

    def apply(self, grads: Sequence[Any], scale: tf.Tensor) -> None:
        """Steps along `grads` times `scale`. Each replica has the same ones."""
        strategy = self._strategy
        of_muon = strategy.run(self._on_replica, (grads, scale))
        self._muon.apply(strategy.experimental_local_results(of_muon)[0], self.rate.value())

    def _on_replica(self, grads: Sequence[Any], scale: tf.Tensor) -> dict[str, tf.Tensor]:
        """Makes the steps of SGD or Adam, and gives the gradients that are left for Muon."""
        config = self._config
        pairs = []
        of_muon = {}
        for grad, (name, weight) in zip(grads, self._weights.items(), strict=True):
            # SGD can touch only the rows that were looked up. Adam moves every row.
            if isinstance(grad, tf.IndexedSlices):
                grad = tf.IndexedSlices(grad.values * scale, grad.indices, grad.dense_shape)
                grad = grad if config.optimizer == "sgd" else tf.convert_to_tensor(grad)
            else:
                grad = grad * scale
            if config.l2_weight:
                grad = tf.convert_to_tensor(grad) + config.l2_weight * weight
            if name in self._of_muon:
                of_muon[name] = tf.ensure_shape(grad, weight.shape)
            else:
                pairs.append((grad, weight))
        self._keras.apply_gradients(pairs, experimental_aggregate_gradients=False)
        return of_muon

    def finish(self, step: tf.Tensor) -> None:
        """Decays and averages the weights after update `step`, counted from 0. Runs only once."""
        config = self._config
        steps = tf.cast(step, tf.float32)
        # Without this warm-up, the initial weights would dominate for thousands of steps.
        decay = tf.minimum(config.average_decay, (1 + steps) / (10 + steps))
        for name, weight in self._weights.items():
            if config.weight_decay:
                weight.assign(weight * (1 - config.weight_decay * self.rate))
            if config.average_decay:
                average = self.averages[name + AVERAGE_SUFFIX]
                average.assign_sub((1 - decay) * (average - weight))
