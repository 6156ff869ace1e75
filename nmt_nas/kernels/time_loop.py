"""A `tf.while_loop` over time steps that keeps chosen tensors from every step."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from nmt_nas.kernels.nests import any_batch_size

# Takes the time and the carried tensors. Returns the next carried tensors, and those to keep.
Body = Callable[[tf.Tensor, list[tf.Tensor]], tuple[list[tf.Tensor], list[tf.Tensor]]]


class History:
    """One tensor's value at each time step: [active sentences, ...]."""

    def __init__(self, steps: tf.TensorArray, shape: tf.TensorShape) -> None:
        self._steps = steps
        self._shape = shape

    def at(self, time: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(self._steps.read(time), self._shape)

    @functools.cached_property
    def packed(self) -> tf.Tensor:
        """The values of all steps, one after another: [rows, ...]."""
        return tf.ensure_shape(self._steps.concat(), self._shape)


def run_time_loop(
    body: Body, start: list[tf.Tensor], num_steps: tf.Tensor, num_kept: int, backwards: bool
) -> tuple[list[tf.Tensor], list[History]]:
    """Runs `carried, kept = body(time, carried)` for each step, beginning with `start`.

    Returns the last carried tensors, and a history for each of the `num_kept` kept ones.
    """
    # Both are known once the body has run.
    shapes: list[tf.TensorShape] = []
    stored_at: list[int] = []  # A tensor that is kept twice is stored once, at its first index.

    def iteration(done: tf.Tensor, carried: Any, arrays: Any) -> tuple[Any, Any, Any]:
        nonlocal shapes, stored_at
        time = num_steps - 1 - done if backwards else done
        carried, kept = body(time, carried)
        shapes = [any_batch_size(value) for value in kept]
        origins = [id(_origin(value)) for value in kept]
        stored_at = [origins.index(origin) for origin in origins]
        arrays = [
            array.write(time, kept[index]) if index in stored_at else array
            for index, array in enumerate(arrays)
        ]
        return done + 1, carried, arrays

    arrays = [
        tf.TensorArray(start[0].dtype, num_steps, clear_after_read=False, infer_shape=False)
        for _ in range(num_kept)
    ]
    carried_shapes = [any_batch_size(value) for value in start]
    _, carried, arrays = tf.while_loop(
        lambda done, *_: done < num_steps,
        iteration,
        (0, start, arrays),
        shape_invariants=(None, carried_shapes, [None] * num_kept),
    )
    histories = [History(array, shape) for array, shape in zip(arrays, shapes, strict=True)]
    return carried, [histories[index] for index in stored_at]


def _origin(tensor: tf.Tensor) -> tf.Tensor:
    """Follows a chain of `tf.identity` back to the tensor that it copies."""
    while tf.is_symbolic_tensor(tensor) and tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor
