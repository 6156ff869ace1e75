"""The training step, and the loop around it."""

import collections
import contextlib
import dataclasses
import itertools
import logging
import math
import statistics
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from nmt_nas.errors import DivergedError, RunError
from nmt_nas.kernels.padding import pad_batch
from nmt_nas.layers.base import count_parameters
from nmt_nas.training import checkpoints
from nmt_nas.training.config import TrainingConfig
from nmt_nas.training.devices import Devices, make_deterministic
from nmt_nas.training.gradients import Gradients, Trainable
from nmt_nas.training.optimizer import ADAM_STEPS, Optimizer
from nmt_nas.watchdog import compiling, still_working

_log = logging.getLogger(__name__)
STEP_NAME = "Variable"  # As in the tutorial's checkpoints.
_LOSS_SCALE = "loss_scale"
# Losses are summed, not averaged, so float16 needs far less than the usual 2¹⁵ to begin with.
_FIRST_LOSS_SCALE = 2.0**8
_LEAST_LOSS_SCALE = 2.0**-8
_STEPS_TO_DOUBLE = 2000
_CHARACTERS_OF_A_CAUSE = 600  # TensorFlow puts a Python stack before it.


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
        self.config = config
        self.devices = devices or Devices()
        self._weights = model.named_weights()
        self.parameters = count_parameters(self._weights)
        self._durations: collections.deque[float] = collections.deque(maxlen=1000)
        if config.deterministic:
            make_deterministic()
        self._kernels = self.devices.usual_kernels if config.kernels == "auto" else config.kernels
        self._batch_spec = batch_spec
        self._compiled_shapes: set[Hashable] = set()
        self._gradients = Gradients(model, config, self.devices.lanes, self._kernels)
        self._has_other_weights = False  # Inside `using`.
        self._scales_loss = config.precision == "float16"
        with self.devices.strategy.scope():
            self._step = tf.Variable(0, trainable=False)
            self._loss_scale = tf.Variable(
                _FIRST_LOSS_SCALE if self._scales_loss else 1.0, trainable=False
            )
            self._optimizer = Optimizer(self._weights, config)
        self._move_weights = self._descend
        # Replicas meet inside an update, which XLA cannot compile. Their gradients still are.
        if self._kernels == "xla" and self.devices.strategy.num_replicas_in_sync == 1:
            self._move_weights = tf.function(self._descend, jit_compile=True, autograph=False)
        signature = [batch_spec, tf.TensorSpec([], tf.float32)]
        self.update = tf.function(self._update, input_signature=signature, autograph=False)
        # float16 may have to try a batch again, so it needs the two halves of `update` apart.
        self._try = tf.function(self._sum, input_signature=signature[:1], autograph=False)
        self._commit = tf.function(self._apply, autograph=False, reduce_retracing=True)

    @property
    def step(self) -> int:
        return int(self._step.numpy())

    @property
    def step_seconds(self) -> float:
        """The median of the latest steps that this process made; 0 before any."""
        return statistics.median_low(self._durations or [0.0])

    def weights(self) -> checkpoints.Tensors:
        return checkpoints.values_of(self._weights)

    def inherit(self, tensors: checkpoints.Tensors) -> None:
        """Starts from each of `tensors` that has the name and shape of a weight."""
        for name, weight in self._weights.items():
            if name in tensors and np.shape(tensors[name]) == tuple(weight.shape):
                weight.assign(tensors[name])
        self.restart_averages()

    def named_state(self) -> dict[str, tf.Variable]:
        """Everything that a run needs to go on."""
        optimizer = self._optimizer
        state = {**self._weights, **optimizer.moments, **optimizer.averages, STEP_NAME: self._step}
        return state | ({_LOSS_SCALE: self._loss_scale} if self._scales_loss else {})

    def restore(self, tensors: checkpoints.Tensors, prefix: Path) -> None:
        state = self.named_state()
        moments = self._optimizer.moments
        if moments and not moments.keys() & tensors.keys():
            _log.warning("%s has no Adam moments, so they start at zero.", prefix)
            state = {name: state[name] for name in state.keys() - moments.keys()}
        defaults = {name + checkpoints.AVERAGE_SUFFIX: value for name, value in tensors.items()}
        # The tutorial keeps Adam's count as powers that underflow; it always equals the step.
        defaults[ADAM_STEPS] = np.array(tensors.get(STEP_NAME, 0), np.int64)
        defaults[_LOSS_SCALE] = np.array(_FIRST_LOSS_SCALE, np.float32)
        checkpoints.assign(state, {**defaults, **tensors}, prefix)

    @contextlib.contextmanager
    def using(self, tensors: checkpoints.Tensors, prefix: Path) -> Iterator[None]:
        """Inside, the model has these weights, read from `prefix`."""
        live = self.weights()
        checkpoints.assign(self._weights, tensors, prefix)
        self._has_other_weights = True
        try:
            yield
        finally:
            self._has_other_weights = False
            checkpoints.assign(self._weights, live, prefix)

    def restart_averages(self) -> None:
        for name, average in self._optimizer.averages.items():
            average.assign(self._weights[name.removesuffix(checkpoints.AVERAGE_SUFFIX)])

    def averaged(self) -> contextlib.AbstractContextManager[None]:
        """Inside, the model has the moving average of its weights, if the run keeps one.

        Within `using`, it changes nothing.
        """
        if not self._optimizer.averages or self._has_other_weights:
            return contextlib.nullcontext()
        averages = checkpoints.values_of(self._optimizer.averages)
        return self.using(checkpoints.with_averages(averages), Path())

    def stopping_step(self, until_step: int) -> int:
        last_step = self.config.num_train_steps
        return min(until_step or last_step, last_step)

    def run(
        self, batches_from: Callable[[int], Iterable[Any]], until_step: int = 0
    ) -> Iterator[StepReport]:
        """Makes the steps up to `until_step`, or to the last. Use it through `fit`."""
        first = self.step
        # Asked anew each time, since a session may move the last step.
        steps = itertools.takewhile(
            lambda step: step < self.stopping_step(until_step), itertools.count(first)
        )
        update = self._update_scaled if self._scales_loss else self.update
        started = time.perf_counter()
        for step, batch in zip(steps, batches_from(first), strict=False):
            rate = self.config.rate_at(step)
            total, divisor, predictions, words, norm = self._make_step(update, batch, rate)
            loss = total / round(divisor)
            if not (math.isfinite(total) and math.isfinite(norm)):
                symptom = f"the loss is {loss:g} and the gradient's norm {norm:g}"
                raise DivergedError(step + 1, symptom)
            seconds = time.perf_counter() - started
            self._durations.append(seconds)
            still_working()
            yield StepReport(
                step=step + 1,
                learning_rate=rate,
                loss=loss,
                grad_norm=norm,
                total_loss=total,
                sequences=len(batch[0]),
                predictions=round(predictions),
                words=round(words),
                seconds=seconds,
            )
            started = time.perf_counter()

    def _make_step(self, update: Callable[..., tf.Tensor], batch: Any, rate: float) -> list[float]:
        if self._kernels != "packed":
            parts = self._gradients.count_parts(self.devices.strategy.num_replicas_in_sync)
            batch = pad_batch(batch, self._batch_spec, parts)
        # One trace serves every shape, but XLA compiles each when it first comes.
        shapes = tuple(map(np.shape, batch)) if self._kernels == "xla" else ()
        is_new = shapes not in self._compiled_shapes
        self._compiled_shapes.add(shapes)
        with self._first_of_its_shape() if is_new else contextlib.nullcontext():
            return list(update(batch, rate).numpy().tolist())

    @contextlib.contextmanager
    def _first_of_its_shape(self) -> Iterator[None]:
        """A plugin may use an op that XLA lacks, and a machine may lack XLA's CUDA tools."""
        try:
            with compiling():
                yield
        except tf.errors.OpError as error:
            if self._kernels != "xla":
                raise
            cause = error.message.strip()[-_CHARACTERS_OF_A_CAUSE:]
            raise RunError(f"A compiled step failed. Try --kernels=packed.\n{cause}") from None

    def _update(self, batch: Any, rate: tf.Tensor) -> tf.Tensor:
        """Gives the fields of `Loss`, and the gradient's norm."""
        figures, grads = self._sum(batch)
        self._apply(figures, grads, rate)
        return figures

    def _update_scaled(self, batch: Any, rate: float) -> tf.Tensor:
        """Halves the loss scale until the gradients fit, so that no batch is ever skipped."""
        scale = self._loss_scale
        figures, grads = self._try(batch)
        while _only_gradients_overflow(figures) and scale.numpy() > _LEAST_LOSS_SCALE:
            scale.assign(scale / 2)
            figures, grads = self._try(batch)
        self._commit(figures, grads, tf.constant(rate))
        if self.step % _STEPS_TO_DOUBLE == 0:
            scale.assign(scale * 2)
        return figures

    def _sum(self, batch: Any) -> tuple[tf.Tensor, Any]:
        def on_replica(batch: Any) -> tuple[tf.Tensor, Any]:
            scale = tf.convert_to_tensor(self._loss_scale)
            scalars, grads = self._gradients(batch, tf.convert_to_tensor(self._step), scale)
            pairs = zip(grads, self._gradients.is_sparse, strict=True)
            dense = [grad for grad, is_sparse in pairs if not is_sparse]
            divisor = scalars[1]
            sparse_norm = tf.sqrt(scalars[4])
            norm = tf.linalg.global_norm([sparse_norm, *dense]) / (divisor * scale)
            return tf.concat([scalars[:4], [norm]], 0), grads

        figures, grads = self.devices.strategy.run(on_replica, (batch,))
        return self.devices.strategy.experimental_local_results(figures)[0], grads

    def _apply(self, figures: tf.Tensor, grads: Any, rate: tf.Tensor) -> None:
        limit = self.config.max_gradient_norm
        divisor = figures[1]
        norm = figures[4]
        scale = limit / tf.maximum(norm, limit) / (divisor * self._loss_scale)
        # The step is read and counted here: a GPU's compiled code cannot reach an int32 variable.
        self._move_weights(grads, scale, rate, tf.cast(self._step, tf.float32))
        self._step.assign_add(1)

    def _descend(self, grads: Any, scale: tf.Tensor, rate: tf.Tensor, step: tf.Tensor) -> None:
        self._optimizer.rate.assign(rate)
        self._optimizer.apply(grads, scale)
        self._optimizer.finish(step)


def _only_gradients_overflow(figures: tf.Tensor) -> bool:
    total_loss = figures[0]
    norm = figures[-1]
    return bool(np.isfinite(total_loss) and not np.isfinite(norm))
