"""The output projection and its loss as one op.

TensorFlow's own loss is not vectorised on a CPU, and makes more passes over [rows, vocabulary].
"""

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient
from nmt_nas.kernels.products import Matrix, product

# Below this, a probability is too near underflow for its logarithm to be exact.
_SMALLEST_PROBABILITY = 1e-30
_UNLISTED_LOGIT = -1e9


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
        # Rounding comes after the scatter, for which a GPU has no kernel in 16 bits.
        at_labels = label_probabilities - (1 - smoothing)
        logits_grad = tf.tensor_scatter_nd_update(probabilities, label_places, at_labels)
        logits_grad = matrix.round(logits_grad)
        outputs_grad = product(logits_grad, rounded_kernel, transpose_b=True)
        kernel_grad = matrix.gradient(rounded_outputs, logits_grad)
        if smoothing:
            outputs_grad -= smoothing * mean_column
            vocab_size = tf.cast(tf.shape(kernel)[1], tf.float32)
            kernel_grad -= smoothing / vocab_size * tf.reduce_sum(outputs, 0)[:, None]
        return [outputs_grad * grad, kernel_grad * grad]

    return with_gradient(forward, [outputs, kernel], backward)[0]


def padded_cross_entropy(
    logits: tf.Tensor,
    labels: tf.Tensor,
    counts: tf.Tensor,
    smoothing: float,
    is_listed: tf.Tensor | None = None,
) -> tf.Tensor:
    """Computes the same total on the padded path, in plain ops that XLA can fuse.

    Args:
      logits: [rows, vocabulary].
      labels: [rows].
      counts: [rows], false at padding.
      smoothing: the share of each label that is spread evenly over the listed tokens.
      is_listed: [vocabulary], the tokens that take part. By default, all do.
    """
    if is_listed is None:
        is_listed = tf.ones(logits.shape[1], tf.bool)
    listed = tf.cast(is_listed, tf.float32)
    targets = (1 - smoothing) * tf.one_hot(labels, logits.shape[1])
    targets += smoothing * listed / tf.reduce_sum(listed)
    log_probabilities = tf.nn.log_softmax(tf.where(is_listed, logits, _UNLISTED_LOGIT))
    return -tf.reduce_sum(tf.where(counts, tf.reduce_sum(targets * log_probabilities, 1), 0.0))
