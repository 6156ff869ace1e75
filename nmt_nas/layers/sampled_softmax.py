"""Sampled softmax (Jean et al. 2015, section 3), with a seeded sampler that runs on any device."""

import tensorflow as tf

from nmt_nas.kernels.gradients import take_rows


def draw_classes(vocab_size: int, count: int, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Draws distinct ids from TensorFlow's log-uniform law, which favours the frequent, low ids.

    Each id arrives after an exponential time at the rate of its probability. The first to arrive
    are distributed as the distinct results of repeated draws.

    Returns:
      The ids [count], and every id's chance of being among them [vocabulary].
    """
    ids = tf.range(vocab_size, dtype=tf.float32)
    probabilities = tf.math.log1p(1 / (ids + 1)) / tf.math.log(vocab_size + 1.0)
    uniforms = tf.random.stateless_uniform([vocab_size], seed)
    arrival_times = -tf.math.log1p(-uniforms) / probabilities
    negated_times, drawn = tf.math.top_k(-arrival_times, min(count, vocab_size))
    # An id has arrived by the last of these times, t, with chance 1 - exp(-probability * t).
    chances = -tf.math.expm1(probabilities * negated_times[-1])
    return drawn, chances


def total_sampled_loss(
    outputs: tf.Tensor,
    kernel: tf.Tensor,
    labels: tf.Tensor,
    drawn: tf.Tensor,
    chances: tf.Tensor,
    counts: tf.Tensor | None = None,
) -> tf.Tensor:
    """Sums the cross-entropy of each label against the drawn ids that differ from it.

    Args:
      outputs: [rows, units].
      kernel: [units, vocabulary].
      labels: [rows].
      drawn: [count], from `draw_classes`.
      chances: [vocabulary], from `draw_classes`. Each logit is corrected by -log(its chance).
      counts: [rows], false at any padding.
    """
    class_vectors = tf.transpose(kernel)
    corrections = tf.math.log(chances)

    label_logits = tf.reduce_sum(outputs * take_rows(class_vectors, labels), 1)  # [rows]
    label_logits -= tf.gather(corrections, labels)

    drawn_logits = tf.matmul(outputs, take_rows(class_vectors, drawn), transpose_b=True)
    is_label = drawn == labels[:, None]  # [rows, count]
    drawn_logits -= tf.gather(corrections, drawn)
    drawn_logits = tf.where(is_label, drawn_logits.dtype.min, drawn_logits)

    logits = tf.concat([label_logits[:, None], drawn_logits], 1)
    losses = tf.reduce_logsumexp(logits, 1) - label_logits
    return tf.reduce_sum(losses if counts is None else tf.where(counts, losses, 0.0))
