"""Activations whose gradients reuse the forward pass, and never allow for broadcasting."""

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient


def swish(values: tf.Tensor) -> tf.Tensor:
    """Computes x * sigmoid(x)."""
    sigmoids: tf.Tensor = None

    def forward() -> list[tf.Tensor]:
        nonlocal sigmoids
        sigmoids = tf.sigmoid(values)
        return [values * sigmoids]

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        return [grad * (sigmoids + tf.raw_ops.SigmoidGrad(y=sigmoids, dy=values))]

    return with_gradient(forward, [values], backward)[0]


def squared_relu(values: tf.Tensor) -> tf.Tensor:
    """Computes max(x, 0)²."""
    positive: tf.Tensor = None

    def forward() -> list[tf.Tensor]:
        nonlocal positive
        positive = tf.nn.relu(values)
        return [tf.square(positive)]

    return with_gradient(forward, [values], lambda grad: [grad * positive * 2])[0]


def clip(values: tf.Tensor, bound: float, gradient_bound: float) -> tf.Tensor:
    """Clips values to ±`bound`, and the gradient that passes back to ±`gradient_bound`."""

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        bounded = tf.clip_by_value(grad, -gradient_bound, gradient_bound)
        return [tf.where(tf.abs(values) < bound, bounded, 0.0)]

    return with_gradient(lambda: [tf.clip_by_value(values, -bound, bound)], [values], backward)[0]
