"""A batch's summed loss and gradients, computed in parts: by replica, by lane, and in turn."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from nmt_nas.kernels.products import products_in
from nmt_nas.training.config import TrainingConfig


class Loss(NamedTuple):
    total: tf.Tensor  # Summed over the batch.
    divisor: tf.Tensor  # The optimiser minimises total / divisor.
    predictions: tf.Tensor  # Perplexity is exp(total / predictions).
    words: tf.Tensor  # Read and predicted, for the speed figure.


class Trainable(Protocol):
    def named_weights(self) -> dict[str, tf.Variable]: ...

    def loss(self, batch: Any, seed: tf.Tensor | None = None) -> Loss: ...


class Sums(NamedTuple):
    # The fields of `Loss`, then the squared norm of the sparse gradients. As in the tutorial, that
    # counts an embedding's gradient once for each position looked up.
    scalars: tf.Tensor
    grads: list[tf.Tensor | tf.IndexedSlices]


class Gradients:
    def __init__(self, model: Trainable, config: TrainingConfig, lanes: int) -> None:
        self._model, self._config, self._lanes = model, config, lanes
        self._weights = list(model.named_weights().values())
        self.is_sparse: list[bool] = []  # Known once a step has been traced.

    def __call__(self, batch: Any, step: tf.Tensor, scale: tf.Tensor) -> Sums:
        """Every replica is given the whole batch, and gets the sums of all, times `scale`."""
        replica, turns = tf.distribute.get_replica_context(), self._config.accumulation_steps
        count = replica.num_replicas_in_sync * turns * self._lanes

        def part(index: tf.Tensor) -> Sums:
            return self._of_part(batch, index, count, step, scale)

        if self._lanes > 1:  # Traced once for all lanes.
            part = tf.function(part, input_signature=[tf.TensorSpec([], tf.int32)], autograph=False)

        def turn(number: tf.Tensor) -> Sums:
            first = (replica.replica_id_in_sync_group * turns + number) * self._lanes
            return _add([part(first + lane) for lane in range(self._lanes)])

        if turns > 1:
            zeros = Sums(tf.zeros([5]), [tf.zeros(weight.shape) for weight in self._weights])
            sums = tf.foldl(
                lambda total, number: _shaped(_add([total, _dense(turn(number))]), zeros),
                tf.range(turns),
                zeros,
                parallel_iterations=1,
            )
        else:
            sums = turn(0)
        return replica.all_reduce("SUM", _dense(sums)) if replica.num_replicas_in_sync > 1 else sums

    def _of_part(
        self, batch: Any, index: tf.Tensor, count: int, step: tf.Tensor, scale: tf.Tensor
    ) -> Sums:
        size, has_rows = tf.shape(tf.nest.flatten(batch)[0])[0], 1.0
        if count > 1:
            # A part that the batch leaves empty repeats the last row, and counts it as nothing.
            rows = tf.range(tf.minimum(index, size - 1), size, count)
            batch = tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), batch)
            has_rows = tf.cast(index < size, tf.float32)
        stream = self._config.random_seed + 2**32 * tf.cast(index, tf.int64)
        with products_in(self._config.precision):
            with tf.GradientTape() as tape:
                loss = self._model.loss(batch, tf.stack([stream, tf.cast(step, tf.int64)]))
            grads = tape.gradient(
                loss.total, self._weights, has_rows * scale, unconnected_gradients="zero"
            )
        self.is_sparse = [isinstance(grad, tf.IndexedSlices) for grad in grads]
        sparse = (grad for grad in grads if isinstance(grad, tf.IndexedSlices))
        squares = tf.linalg.global_norm([tf.zeros([]), *sparse]) ** 2
        return Sums(tf.stack([*(tf.cast(v, tf.float32) * has_rows for v in loss), squares]), grads)


def _add(parts: Sequence[Sums]) -> Sums:
    def total(grads: Sequence[Any]) -> tf.Tensor | tf.IndexedSlices:
        if not isinstance(grads[0], tf.IndexedSlices):
            return tf.add_n(grads)
        values, indices = ([getattr(g, field) for g in grads] for field in ("values", "indices"))
        return tf.IndexedSlices(tf.concat(values, 0), tf.concat(indices, 0), grads[0].dense_shape)

    by_weight = zip(*(part.grads for part in parts), strict=True)
    return Sums(tf.add_n([part.scalars for part in parts]), list(map(total, by_weight)))


def _dense(sums: Sums) -> Sums:
    return Sums(sums.scalars, list(map(tf.convert_to_tensor, sums.grads)))


def _shaped(sums: Sums, like: Sums) -> Sums:
    return tf.nest.map_structure(lambda new, old: tf.ensure_shape(new, old.shape), sums, like)
