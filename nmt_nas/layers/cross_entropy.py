"""The output projection and its loss as one op."""

import tensorflow as tf

from nmt_nas.layers.gradients import with_gradient


def total_cross_entropy(outputs: tf.Tensor, kernel: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """-Σ log softmax(outputs·kernel)[label], for outputs [rows, units] and labels [rows].

    TensorFlow's own op is not vectorised on a CPU, and its gradient makes one more pass over
    [rows, vocabulary]; that is a fifth of a small child's step.
    """
    positions = tf.stack([tf.range(tf.size(labels)), labels], axis=1)
    probabilities = None

    def forward() -> list[tf.Tensor]:
        nonlocal probabilities
        logits = tf.matmul(outputs, kernel)
        probabilities = tf.nn.softmax(logits)
        # The label's probability may underflow to 0, and the largest cannot.
        log_normalizer = tf.reduce_max(logits, 1) - tf.math.log(tf.reduce_max(probabilities, 1))
        return [tf.reduce_sum(log_normalizer - tf.gather_nd(logits, positions))]

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        errors = tf.tensor_scatter_nd_sub(
            probabilities, positions, tf.ones_like(labels, grad.dtype)
        )
        return [
            tf.matmul(errors, kernel, transpose_b=True) * grad,
            tf.matmul(outputs * grad, errors, transpose_a=True),
        ]

    return with_gradient(forward, [outputs, kernel], backward)[0]
