"""The output projection and its loss as one op."""

from typing import Any, cast

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient
from nmt_nas.kernels.products import Matrix, product


def total_cross_entropy(
    outputs: tf.Tensor, kernel: tf.Tensor, labels: tf.Tensor, smoothing: float = 0.0
) -> tf.Tensor:
    """-Σ log softmax(outputs·kernel)[label], for outputs [rows, units] and labels [rows].

    With `smoothing`, that share of each label is spread evenly over the vocabulary.
    TensorFlow's own op is not vectorised on a CPU, and makes more passes over [rows, vocabulary].
    """
    matrix, positions = Matrix(kernel), tf.stack([tf.range(tf.size(labels)), labels], axis=1)
    left, right = matrix.round(outputs), matrix.round(kernel)
    probabilities = of_labels = mean_column = cast(Any, None)

    def forward() -> list[tf.Tensor]:
        nonlocal probabilities, of_labels, mean_column
        logits = product(left, right)
        probabilities = tf.nn.softmax(logits)
        of_labels, label_logits = (tf.gather_nd(t, positions) for t in (probabilities, logits))
        total = tf.cond(
            tf.reduce_min(of_labels) > 1e-30,
            lambda: -tf.reduce_sum(tf.math.log(of_labels)),
            lambda: tf.reduce_sum(tf.reduce_logsumexp(logits, 1) - label_logits),
        )
        if smoothing:  # The mean of a row's logits is linear in its output.
            mean_column = tf.reduce_mean(kernel, axis=1)
            mean_logits = tf.reduce_sum(tf.reduce_sum(outputs, 0) * mean_column)
            total += smoothing * (tf.reduce_sum(label_logits) - mean_logits)
        return [total]

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        errors = tf.tensor_scatter_nd_update(
            matrix.round(probabilities), positions, matrix.round(of_labels - (1 - smoothing))
        )
        for_outputs = product(errors, right, transpose_b=True)
        for_kernel = matrix.gradient(left, errors)
        if smoothing:
            for_outputs -= smoothing * mean_column
            for_kernel -= smoothing / kernel.shape[1] * tf.reduce_sum(outputs, 0)[:, None]
        return [for_outputs * grad, for_kernel * grad]

    return with_gradient(forward, [outputs, kernel], backward)[0]
