"""The training step, and the loop around it."""

import dataclasses
import itertools
import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from nmt_nas.errors import DivergedError
from nmt_nas.training import checkpoints
from nmt_nas.training.config import TrainingConfig
from nmt_nas.training.devices import Devices

_log = logging.getLogger(__name__)
STEP_NAME = "Variable"  # As in the tutorial's checkpoints, like the names of Adam's moments.
_ADAM_STEPS = "adam_steps"
_ADAM_SLOTS = {"Adam": "m", "Adam_1": "v"}


class Loss(NamedTuple):
    total: tf.Tensor  # Summed over the batch.
    divisor: tf.Tensor  # The optimiser minimises total / divisor.
    predictions: tf.Tensor  # Perplexity is exp(total / predictions).
    words: tf.Tensor  # Read and predicted, for the speed figure.


class Trainable(Protocol):
    def named_weights(self) -> dict[str, tf.Variable]: ...

    def loss(self, batch: Any, seed: tf.Tensor | None = None) -> Loss: ...


@dataclasses.dataclass(frozen=True)
class StepReport:
    step: int  # Updates made, this one included.
    learning_rate: float
    loss: float
    grad_norm: float  # Before clipping.
    total_loss: float
    sequences: int
    predictions: int
    words: int
    seconds: float


def perplexity(total_loss: float, predictions: float) -> float:
    mean = total_loss / predictions
    return math.inf if mean > 700 else math.exp(mean)


class Trainer:
    """Make the model under `devices.strategy.scope()`. Any number of devices gives one update."""

    def __init__(
        self,
        model: Trainable,
        config: TrainingConfig,
        batch_spec: Any,
        devices: Devices | None = None,
    ) -> None:
        self.config, self.devices = config, devices or Devices()
        self._model, self._weights = model, model.named_weights()
        self._moments: dict[str, tf.Variable] = {}
        with self.devices.strategy.scope():
            self._step = tf.Variable(0, trainable=False)
            self._rate = tf.Variable(0.0, trainable=False)
            # The legacy optimisers are the tutorial's formulas, each as one fused op.
            if config.optimizer == "sgd":
                self._optimizer = tf.keras.optimizers.legacy.SGD(self._rate.value)
            else:
                self._optimizer = tf.keras.optimizers.legacy.Adam(self._rate.value, epsilon=1e-8)
                self._moments[_ADAM_STEPS] = self._optimizer.iterations
                for name, weight in self._weights.items():
                    for suffix, slot in _ADAM_SLOTS.items():
                        self._moments[f"{name}/{suffix}"] = self._optimizer.add_slot(weight, slot)
        signature = [batch_spec, tf.TensorSpec([], tf.float32)]
        self.update = tf.function(self._update, input_signature=signature, autograph=False)

    @property
    def step(self) -> int:
        return int(self._step.numpy())

    def named_state(self) -> dict[str, tf.Variable]:
        """Everything that a run needs to go on."""
        return {**self._weights, **self._moments, STEP_NAME: self._step}

    def restore(self, tensors: checkpoints.Tensors, prefix: Path) -> None:
        state = self.named_state()
        if self._moments and not self._moments.keys() & tensors.keys():
            _log.warning("%s has no Adam moments, so they start at zero.", prefix)
            state = {name: state[name] for name in state.keys() - self._moments.keys()}
        # The tutorial keeps Adam's count as powers that underflow; it always equals the step.
        checkpoints.assign(
            state, {_ADAM_STEPS: np.array(tensors.get(STEP_NAME, 0), np.int64), **tensors}, prefix
        )

    def run(self, batches_from: Callable[[int], Iterable[Any]]) -> Iterator[StepReport]:
        """Trains to `num_train_steps`. `batches_from(n)` gives the batches after n updates."""
        steps = range(self.step, self.config.num_train_steps)
        started = time.perf_counter()
        for step, batch in zip(steps, batches_from(steps.start), strict=False):
            rate = self.config.rate_at(step)
            total, *counts, norm = self.update(batch, rate).numpy().tolist()
            divisor, sequences, predictions, words = map(round, counts)
            if not (math.isfinite(total) and math.isfinite(norm)):
                symptom = f"the loss is {total / divisor:g} and the gradient's norm {norm:g}"
                raise DivergedError(step + 1, symptom)
            seconds = time.perf_counter() - started
            yield StepReport(
                step + 1, rate, total / divisor, norm, total, sequences, predictions, words, seconds
            )
            started = time.perf_counter()

    def _update(self, batch: Any, rate: tf.Tensor) -> tf.Tensor:
        strategy = self.devices.strategy
        self._rate.assign(rate)
        results = strategy.run(self._replica_update, (batch,))
        self._step.assign_add(1)
        return strategy.experimental_local_results(results)[0]

    def _replica_update(self, batch: Any) -> tf.Tensor:
        """Every replica is given the whole batch, and takes its own rows."""
        replica, weights = tf.distribute.get_replica_context(), list(self._weights.values())
        index, replicas = replica.replica_id_in_sync_group, replica.num_replicas_in_sync
        size, has_rows = tf.shape(tf.nest.flatten(batch)[0])[0], 1.0
        if replicas > 1:
            # A replica that the batch leaves empty repeats the last row, and counts it as nothing.
            rows = tf.range(tf.minimum(index, size - 1), size, replicas)
            batch = tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), batch)
            has_rows = tf.cast(index < size, tf.float32)
        stream = self.config.random_seed + 2**32 * tf.cast(index, tf.int64)
        with tf.GradientTape() as tape:
            loss = self._model.loss(batch, tf.stack([stream, tf.cast(self._step, tf.int64)]))
        grads = tape.gradient(
            loss.total, weights, tf.convert_to_tensor(has_rows), unconnected_gradients="zero"
        )

        # As in the tutorial, an embedding's gradient counts once for each position looked up.
        is_sparse = [isinstance(grad, tf.IndexedSlices) for grad in grads]
        sparse_norm = tf.linalg.global_norm([tf.zeros([]), *itertools.compress(grads, is_sparse)])
        sums = tf.stack(
            [*(tf.cast(value, tf.float32) * has_rows for value in loss), sparse_norm**2]
        )
        sums, *grads = replica.all_reduce("SUM", [sums, *map(tf.convert_to_tensor, grads)])
        total, divisor, predictions, words, sparse_squares = tf.unstack(sums)
        dense = [grad for grad, sparse in zip(grads, is_sparse, strict=True) if not sparse]
        norm = tf.linalg.global_norm([tf.sqrt(sparse_squares), *dense]) / divisor
        limit = self.config.max_gradient_norm
        scale = limit / tf.maximum(norm, limit) / divisor
        self._optimizer.apply_gradients(
            [(grad * scale, weight) for grad, weight in zip(grads, weights, strict=True)],
            experimental_aggregate_gradients=False,
        )
        return tf.stack([total, divisor, tf.cast(size, tf.float32), predictions, words, norm])
