"""Ops with hand-written gradients."""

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
    """Runs `forward`. A gradient tape will call `backward` to get from its outputs to `inputs`."""
    with record.stop_recording():
        outputs = list(forward())
    record.record_operation("with_gradient", outputs, list(inputs), backward)
    return outputs


def add(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """For equal shapes. With an unknown batch size, `+` puts seven more ops in the gradient."""
    # A tape that returns one object for two sources leaks a reference to it, and so its graph.
    return with_gradient(
        lambda: [left + right], [left, right], lambda grad: [grad, tf.identity(grad)]
    )[0]


def mul(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """For equal shapes, as `add`."""
    return with_gradient(
        lambda: [left * right], [left, right], lambda grad: [grad * right, grad * left]
    )[0]


def take_rows(values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`tf.gather` with a dense gradient."""

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        return [tf.math.unsorted_segment_sum(grad, rows, tf.shape(values)[0])]

    return with_gradient(lambda: [tf.gather(values, rows)], [values], backward)[0]
