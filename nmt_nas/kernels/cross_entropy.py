"""The output projection and its loss as one op.

TensorFlow's own loss is not vectorised on a CPU, and makes more passes over [rows, vocabulary].
"""

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient
from nmt_nas.kernels.products import Matrix, product

# Below this, a probability is too near underflow for its logarithm to be exact.
_SMALLEST_PROBABILITY = 1e-30


def total_cross_entropy(
    outputs: tf.Tensor, kernel: tf.Tensor, labels: tf.Tensor, smoothing: float = 0.0
) -> tf.Tensor:
    """Computes -Σ log softmax(outputs·kernel)[label], summed over the rows.

    Args:
      outputs: [rows, units].
      kernel: [units, vocabulary].
      labels: [rows].
      smoothing: the share of each label that is spread evenly over the vocabulary.
    """
    matrix = Matrix(kernel)
    label_places = tf.stack([tf.range(tf.size(labels)), labels], axis=1)
    rounded_outputs = matrix.round(outputs)
    rounded_kernel = matrix.round(kernel)

    # What the forward pass keeps for the backward pass.
    probabilities: tf.Tensor = None  # [rows, vocabulary]
    label_probabilities: tf.Tensor = None  # [rows]
    mean_column: tf.Tensor = None  # [units]

    def forward() -> list[tf.Tensor]:
        nonlocal probabilities, label_probabilities, mean_column
        logits = product(rounded_outputs, rounded_kernel)
        probabilities = tf.nn.softmax(logits)
        label_probabilities = tf.gather_nd(probabilities, label_places)
        label_logits = tf.gather_nd(logits, label_places)
        total = tf.cond(
            tf.reduce_min(label_probabilities) > _SMALLEST_PROBABILITY,
            lambda: -tf.reduce_sum(tf.math.log(label_probabilities)),
            lambda: tf.reduce_sum(tf.reduce_logsumexp(logits, 1) - label_logits),
        )
        if smoothing:
            # The mean of a row's logits is linear in its output, so it needs no pass over them.
            mean_column = tf.reduce_mean(kernel, axis=1)
            mean_logits = tf.reduce_sum(tf.reduce_sum(outputs, 0) * mean_column)
            total += smoothing * (tf.reduce_sum(label_logits) - mean_logits)
        return [total]

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        # The logits' gradient is probabilities - targets. The targets' even share comes last.
        logits_grad = tf.tensor_scatter_nd_update(
            matrix.round(probabilities),
            label_places,
            matrix.round(label_probabilities - (1 - smoothing)),
        )
        outputs_grad = product(logits_grad, rounded_kernel, transpose_b=True)
        kernel_grad = matrix.gradient(rounded_outputs, logits_grad)
        if smoothing:
            outputs_grad -= smoothing * mean_column
            vocab_size = tf.cast(tf.shape(kernel)[1], tf.float32)
            kernel_grad -= smoothing / vocab_size * tf.reduce_sum(outputs, 0)[:, None]
        return [outputs_grad * grad, kernel_grad * grad]

    return with_gradient(forward, [outputs, kernel], backward)[0]
