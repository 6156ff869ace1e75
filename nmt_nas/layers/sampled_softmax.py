"""Sampled softmax (Jean et al. 2015), with a sampler that is seeded and runs on any device."""

import tensorflow as tf

from nmt_nas.kernels.gradients import take_rows


def draw_classes(vocab_size: int, count: int, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`count` distinct ids from TensorFlow's log-uniform law, and every id's odds of being drawn.

    Each id arrives after an exponential time at the rate of its probability. The first to arrive
    are distributed as the distinct results of repeated draws.
    """
    ids = tf.range(vocab_size, dtype=tf.float32)
    probabilities = tf.math.log1p(1 / (ids + 1)) / tf.math.log(vocab_size + 1.0)
    arrivals = -tf.math.log1p(-tf.random.stateless_uniform([vocab_size], seed)) / probabilities
    negated_times, drawn = tf.math.top_k(-arrivals, min(count, vocab_size))
    return drawn, -tf.math.expm1(probabilities * negated_times[-1])


def total_sampled_loss(
    outputs: tf.Tensor, kernel: tf.Tensor, labels: tf.Tensor, drawn: tf.Tensor, odds: tf.Tensor
) -> tf.Tensor:
    """The summed cross-entropy of each label against the drawn ids that differ from it."""
    rows, corrections = tf.transpose(kernel), tf.math.log(odds)
    true = tf.reduce_sum(outputs * take_rows(rows, labels), 1) - tf.gather(corrections, labels)
    others = tf.matmul(outputs, take_rows(rows, drawn), transpose_b=True)
    others = tf.where(
        drawn == labels[:, None], others.dtype.min, others - tf.gather(corrections, drawn)
    )
    return tf.reduce_sum(tf.reduce_logsumexp(tf.concat([true[:, None], others], 1), 1) - true)
