"""R-Drop (Liang et al. 2021): a batch is read twice, and its two dropout masks must agree."""

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient
from nmt_nas.kernels.products import dense


def total_disagreement(outputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """Computes (KL(p, q) + KL(q, p)) / 2, summed over the rows.

    Args:
      outputs: [2 × rows, units]. The first half predicts p, and the second q.
      kernel: [units, vocabulary].
    """
    logits = dense(outputs, kernel)

    # What the forward pass keeps for the backward pass: [rows, vocabulary] each.
    first: tf.Tensor = None
    second: tf.Tensor = None
    logit_gap: tf.Tensor = None
    gap: tf.Tensor = None

    def forward() -> list[tf.Tensor]:
        nonlocal first, second, logit_gap, gap
        first, second = tf.split(tf.nn.softmax(logits), 2)
        # The logits' gap stands for log p - log q: they differ by a constant, and Σ(p - q) is 0.
        logit_gap = tf.subtract(*tf.split(logits, 2))
        gap = first - second
        return [tf.reduce_sum(gap * logit_gap) / 2]

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        def of_side(probabilities: tf.Tensor) -> tf.Tensor:
            mean_gap = tf.reduce_sum(probabilities * logit_gap, axis=1, keepdims=True)
            return gap + probabilities * (logit_gap - mean_gap)

        return [tf.concat([of_side(first) * (grad / 2), of_side(second) * (-grad / 2)], axis=0)]

    return with_gradient(forward, [logits], backward)[0]
