"""The means to give an op a hand-written gradient, and three small ops that use it."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

# `tf.custom_gradient` registers each use in a process-wide table, which keeps every traced graph
# alive; a search worker traces hundreds. This is the tape interface underneath it.
from tensorflow.python.eager import record


def with_gradient(
    forward: Callable[[], Sequence[tf.Tensor]],
    inputs: Sequence[tf.Tensor],
    backward: Callable[..., Sequence[Any]],
) -> list[tf.Tensor]:
    """Runs `forward` as one op, whose gradient is `backward`.

    Args:
      forward: computes the outputs. No gradient tape sees the ops inside it.
      inputs: the tensors that the outputs depend on.
      backward: takes a gradient for each output, and returns one for each input.
    """
    with record.stop_recording():
        outputs = list(forward())
    record.record_operation("with_gradient", outputs, list(inputs), backward)
    return outputs


def add(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """Computes `left + right` for tensors of equal shape.

    With an unknown batch size, `+` must allow for broadcasting, which puts seven more ops in the
    gradient.
    """

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        # A tape that returns one object for two sources leaks a reference to it, and so its graph.
        return [grad, tf.identity(grad)]

    return with_gradient(lambda: [left + right], [left, right], backward)[0]


def mul(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """Computes `left * right` for tensors of equal shape, with the same saving as `add`."""

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        return [grad * right, grad * left]

    return with_gradient(lambda: [left * right], [left, right], backward)[0]


def take_rows(values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Computes `tf.gather(values, rows)`, with a dense gradient instead of a sparse one."""

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        return [tf.math.unsorted_segment_sum(grad, rows, tf.shape(values)[0])]

    return with_gradient(lambda: [tf.gather(values, rows)], [values], backward)[0]
