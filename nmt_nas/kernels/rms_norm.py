"""Division by the root mean square, with a gradient that makes few passes over the rows."""

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient

_EPSILON = 1e-6


def unit_rms(rows: tf.Tensor, parts: int = 1, gain: tf.Tensor | None = None) -> tf.Tensor:
    """Computes gain * x / √(mean(x²) + ε), for each of the `parts` equal pieces x of every row.

    `rows` is [rows, width], and `gain` a scalar.

    A piece of zeros, as token dropout leaves, passes no gradient back. The formula would multiply
    it by 1 / √ε, and a dozen norms in a row would make that overflow.
    """
    width = rows.shape[1]
    depth = width // parts
    inputs = [rows] if gain is None else [rows, gain]

    # What the forward pass keeps for the backward pass.
    pieces: tf.Tensor = None  # [rows × parts, depth]
    squares: tf.Tensor = None  # [rows × parts, 1]
    inverse_rms: tf.Tensor = None  # [rows × parts, 1]
    factors: tf.Tensor = None  # [rows × parts, 1]

    def forward() -> list[tf.Tensor]:
        nonlocal pieces, squares, inverse_rms, factors
        pieces = tf.reshape(rows, [-1, depth])
        squares = _row_sums(tf.square(pieces))
        inverse_rms = tf.math.rsqrt(squares * (1 / depth) + _EPSILON)
        factors = inverse_rms if gain is None else inverse_rms * gain
        return [tf.reshape(pieces * factors, [-1, width])]

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        # A piece's gradient is (grad - x * mean(grad * x) / rms²) * gain / rms.
        grad = tf.reshape(grad, [-1, depth])
        gain_grads = _row_sums(grad * pieces) * inverse_rms
        along_pieces = pieces * (gain_grads * inverse_rms * (1 / depth))
        factors_or_zero = factors * tf.sign(squares)
        rows_grad = tf.reshape((grad - along_pieces) * factors_or_zero, [-1, width])
        return [rows_grad] if gain is None else [rows_grad, tf.reduce_sum(gain_grads)]

    return with_gradient(forward, inputs, backward)[0]


def _row_sums(rows: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(rows, 1, keepdims=True)
