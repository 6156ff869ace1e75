"""A batch's summed loss and gradients, computed in parts.

A batch is dealt out row by row into replicas × turns × lanes parts:

- A *replica* is one device's copy of the model.
- A *turn* is one of the `accumulation_steps` that a replica takes in sequence, to save memory.
- A *lane* is one of the parts that a replica computes at the same time, each on a core of its own.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from nmt_nas.kernels.padding import padded
from nmt_nas.kernels.products import products_in
from nmt_nas.training.config import TrainingConfig


class Loss(NamedTuple):
    """A model's loss on a batch, with the counts that turn it into figures. All are scalars."""

    total: tf.Tensor  # Summed over the batch.
    divisor: tf.Tensor  # The optimiser minimises total / divisor.
    predictions: tf.Tensor  # Perplexity is exp(total / predictions).
    words: tf.Tensor  # Read and predicted, for the speed figure.


class Trainable(Protocol):
    """What training needs of a model. `loss` is given a seed in training, for its dropout."""

    def named_weights(self) -> dict[str, tf.Variable]: ...

    def loss(self, batch: Any, seed: tf.Tensor | None = None) -> Loss: ...


class Sums(NamedTuple):
    """What the parts of a batch add up to."""

    # The fields of `Loss`, then the squared norm of the sparse gradients. As in the tutorial, that
    # counts an embedding's gradient once for each position looked up.
    scalars: tf.Tensor
    grads: list[tf.Tensor | tf.IndexedSlices]  # In the order of `named_weights`.


_NUM_SCALARS = len(Loss._fields) + 1


class Gradients:
    """Computes a model's `Sums` on a batch.

    Attributes:
      is_sparse: for each weight, whether the model gives it a sparse gradient. It is empty until a
        step has been traced.
    """

    def __init__(self, model: Trainable, config: TrainingConfig, lanes: int, kernels: str) -> None:
        """`kernels` is the setting of that name, with `auto` resolved."""
        self._kernels = kernels
        self._model = model
        self._config = config
        self._lanes = lanes
        self._weights = list(model.named_weights().values())
        self.is_sparse: list[bool] = []

    def count_parts(self, replicas: int) -> int:
        return replicas * self._config.accumulation_steps * self._lanes

    def __call__(self, batch: Any, step: tf.Tensor, scale: tf.Tensor) -> Sums:
        """Returns the sums of the whole batch, with gradients multiplied by the loss `scale`.

        Every replica is given the whole batch, and gets the same result. `step` seeds dropout.
        """
        replica = tf.distribute.get_replica_context()
        num_turns = self._config.accumulation_steps
        num_parts = self.count_parts(replica.num_replicas_in_sync)

        of_rows = self._of_rows
        if self._kernels == "xla":
            of_rows = tf.function(of_rows, jit_compile=True, autograph=False)

        def of_part(index: tf.Tensor) -> Sums:
            rows, has_rows = _rows_of_part(batch, index, num_parts)
            # Dropout is a function of the run's seed, the part and the step.
            part_seed = self._config.random_seed + 2**32 * tf.cast(index, tf.int64)
            seed = tf.stack([part_seed, tf.cast(step, tf.int64)])
            if self._kernels != "packed":  # XLA reads only the lower bits, so all move into those.
                seed = tf.random.stateless_uniform([2], seed, 0, 2**30, tf.int64)
            return of_rows(rows, seed, has_rows, scale)

        if self._lanes > 1:  # The model is then traced once for all lanes.
            signature = [tf.TensorSpec([], tf.int32)]
            of_part = tf.function(of_part, input_signature=signature, autograph=False)

        def of_turn(turn: tf.Tensor) -> Sums:
            first_part = (replica.replica_id_in_sync_group * num_turns + turn) * self._lanes
            return _add([of_part(first_part + lane) for lane in range(self._lanes)])

        sums = self._accumulate(of_turn, num_turns) if num_turns > 1 else of_turn(0)
        if replica.num_replicas_in_sync > 1:
            sums = replica.all_reduce("SUM", _dense(sums))
        return sums

    def _accumulate(self, of_turn: Callable[[tf.Tensor], Sums], num_turns: int) -> Sums:
        """Adds up the turns in a loop, so that only one turn's activations exist at a time."""
        zeros = Sums(tf.zeros([_NUM_SCALARS]), [tf.zeros(weight.shape) for weight in self._weights])

        def add_turn(total: Sums, turn: tf.Tensor) -> Sums:
            total = _add([total, _dense(of_turn(turn))])
            return _with_shapes(total, like=zeros)

        return tf.foldl(add_turn, tf.range(num_turns), zeros, parallel_iterations=1)

    def _of_rows(self, batch: Any, seed: tf.Tensor, has_rows: tf.Tensor, scale: tf.Tensor) -> Sums:
        is_packed = self._kernels == "packed"
        path = contextlib.nullcontext() if is_packed else padded(self._kernels == "cudnn")
        with path, products_in(self._config.precision):
            with tf.GradientTape() as tape:
                loss = self._model.loss(batch, seed)
            grads = tape.gradient(
                loss.total, self._weights, has_rows * scale, unconnected_gradients="zero"
            )

        self.is_sparse = [isinstance(grad, tf.IndexedSlices) for grad in grads]
        sparse_grads = [grad for grad in grads if isinstance(grad, tf.IndexedSlices)]
        # The zero stands in where no gradient is sparse.
        sparse_squares = tf.linalg.global_norm([tf.zeros([]), *sparse_grads]) ** 2
        figures = [tf.cast(value, tf.float32) * has_rows for value in loss]
        sums = Sums(tf.stack([*figures, sparse_squares]), grads)
        return sums if is_packed else _dense(sums)


def _rows_of_part(batch: Any, index: tf.Tensor, num_parts: int) -> tuple[Any, tf.Tensor]:
    """Gives rows `index`, `index + num_parts` and so on, and 1 if there are any or else 0."""
    if num_parts == 1:
        return batch, tf.ones([])
    batch_size = tf.shape(tf.nest.flatten(batch)[0])[0]
    # A part that the batch leaves empty repeats the last row, and counts it as nothing.
    rows = tf.range(tf.minimum(index, batch_size - 1), batch_size, num_parts)
    part = tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), batch)
    return part, tf.cast(index < batch_size, tf.float32)


def _add(parts: Sequence[Sums]) -> Sums:
    scalars = tf.add_n([part.scalars for part in parts])
    by_weight = zip(*(part.grads for part in parts), strict=True)
    return Sums(scalars, [_add_grads(grads) for grads in by_weight])


def _add_grads(grads: Sequence[Any]) -> tf.Tensor | tf.IndexedSlices:
    """Adds up one weight's gradients. Sparse ones stay sparse, with all their rows listed."""
    if not isinstance(grads[0], tf.IndexedSlices):
        return tf.add_n(grads)
    values = tf.concat([grad.values for grad in grads], 0)
    indices = tf.concat([grad.indices for grad in grads], 0)
    return tf.IndexedSlices(values, indices, grads[0].dense_shape)


def _dense(sums: Sums) -> Sums:
    return Sums(sums.scalars, [tf.convert_to_tensor(grad) for grad in sums.grads])


def _with_shapes(sums: Sums, like: Sums) -> Sums:
    """Restores the static shapes that a loop needs to stay the same."""
    return tf.nest.map_structure(lambda new, old: tf.ensure_shape(new, old.shape), sums, like)
