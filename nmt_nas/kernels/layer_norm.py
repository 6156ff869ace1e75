"""Layer normalisation, with a gradient that makes fewer passes over the rows than TensorFlow's."""

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient


def layer_norm(rows: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor, epsilon: float) -> tf.Tensor:
    """Computes gamma * (x - mean) / √(variance + epsilon) + beta, for each x of [rows, width].

    A row with no variance passes no gradient back, for the reason that `unit_rms` gives.
    """
    inverse_width = 1 / rows.shape[1]

    # What the forward pass keeps for the backward pass.
    standardized: tf.Tensor = None  # [rows, width]
    variance: tf.Tensor = None  # [rows, 1]
    inverse_deviation: tf.Tensor = None  # [rows, 1]

    def forward() -> list[tf.Tensor]:
        nonlocal standardized, variance, inverse_deviation
        centred = rows - tf.reduce_sum(rows, 1, keepdims=True) * inverse_width
        variance = tf.reduce_sum(tf.square(centred), 1, keepdims=True) * inverse_width
        inverse_deviation = tf.math.rsqrt(variance + epsilon)
        standardized = centred * inverse_deviation
        return [tf.nn.bias_add(standardized * gamma, beta)]

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        # With g = grad * gamma and s = standardized, a row's gradient is
        # (g - mean(g) - s * mean(g * s)) / deviation. Each mean is a product with one column.
        gamma_grads = grad * standardized
        averaging = gamma[:, None] * inverse_width
        centred_grad = grad * gamma - tf.matmul(grad, averaging)
        centred_grad -= standardized * tf.matmul(gamma_grads, averaging)
        rows_grad = centred_grad * (inverse_deviation * tf.sign(variance))
        return [rows_grad, _column_sums(gamma_grads), _column_sums(grad)]

    return with_gradient(forward, [rows, gamma, beta], backward)[0]


def _column_sums(rows: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.BiasAddGrad(out_backprop=rows)
