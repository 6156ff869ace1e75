"""The training step, and the loop around it."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from nmt_nas.errors import DivergedError
from nmt_nas.training.config import TrainingConfig

STEP_NAME = "Variable"  # As in the tutorial's checkpoints, like the names of Adam's moments.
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
    predictions: int
    words: int
    seconds: float


def perplexity(total_loss: float, predictions: float) -> float:
    mean = total_loss / predictions
    return math.inf if mean > 700 else math.exp(mean)


class Trainer:
    def __init__(self, model: Trainable, config: TrainingConfig, batch_spec: Any) -> None:
        self.config = config
        self._model = model
        self._weights = model.named_weights()
        self._step = tf.Variable(0, trainable=False)
        # The legacy optimisers are the tutorial's formulas, each as one fused op.
        optimizers = tf.keras.optimizers.legacy
        is_adam = config.optimizer == "adam"
        self._optimizer = optimizers.Adam(epsilon=1e-8) if is_adam else optimizers.SGD()
        signature = [batch_spec, tf.TensorSpec([], tf.float32)]
        self._update = tf.function(self._apply_batch, input_signature=signature, autograph=False)

    @property
    def step(self) -> int:
        return int(self._step)

    def named_state(self) -> dict[str, tf.Variable]:
        """Everything that a run needs to go on."""
        state = {**self._weights, STEP_NAME: self._step}
        if self.config.optimizer == "adam":
            state["adam_steps"] = self._optimizer.iterations
            for name, weight in self._weights.items():
                for suffix, slot in _ADAM_SLOTS.items():
                    state[f"{name}/{suffix}"] = self._optimizer.add_slot(weight, slot)
        return state

    def run(self, batches_from: Callable[[int], Iterable[Any]]) -> Iterator[StepReport]:
        """Trains to `num_train_steps`. `batches_from(n)` gives the batches after n updates."""
        steps = range(self.step, self.config.num_train_steps)
        started = time.perf_counter()
        for step, batch in zip(steps, batches_from(steps.start), strict=False):
            rate = self.config.rate_at(step)
            total, divisor, predictions, words, norm = self._update(batch, rate).numpy().tolist()
            if not (math.isfinite(total) and math.isfinite(norm)):
                raise DivergedError(
                    f"Training diverged at step {step + 1}: the loss is {total / divisor:g} and "
                    f"the gradient's norm {norm:g}. Try a lower --learning_rate or "
                    "--max_gradient_norm, or some --warmup_steps."
                )
            seconds = time.perf_counter() - started
            yield StepReport(
                step + 1, rate, total / divisor, norm, total, int(predictions), int(words), seconds
            )
            started = time.perf_counter()

    def _apply_batch(self, batch: Any, rate: tf.Tensor) -> tf.Tensor:
        weights = list(self._weights.values())
        seed = tf.cast(tf.stack([self.config.random_seed, self._step]), tf.int64)
        with tf.GradientTape() as tape:
            loss = self._model.loss(batch, seed)
            objective = loss.total / tf.cast(loss.divisor, tf.float32)
        grads = tape.gradient(objective, weights, unconnected_gradients="zero")
        # As in the tutorial, an embedding's gradient counts once for each position looked up.
        norm = tf.linalg.global_norm(grads)
        scale = self.config.max_gradient_norm / tf.maximum(norm, self.config.max_gradient_norm)
        clipped = [tf.convert_to_tensor(grad) * scale for grad in grads]
        self._optimizer.learning_rate = rate
        self._optimizer.apply_gradients(zip(clipped, weights, strict=True))
        self._step.assign_add(1)
        return tf.stack([tf.cast(value, tf.float32) for value in (*loss, norm)])
