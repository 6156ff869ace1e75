"""Masks that are added to attention scores: 0 where a key may be seen, and else `MASKED_SCORE`."""

import tensorflow as tf

# It is low enough for a softmax to give exactly 0. Unlike -inf, it never leads to NaN.
MASKED_SCORE = -1e9


def padding_mask(lengths: tf.Tensor, longest: tf.Tensor) -> tf.Tensor:
    """Masks the keys past the end of each text: [batch, 1, 1, longest]."""
    return tf.where(tf.sequence_mask(lengths, longest), 0.0, MASKED_SCORE)[:, None, None]


def causal_mask(positions: tf.Tensor) -> tf.Tensor:
    """Masks the keys that come after their query: positions [time] to [time, time]."""
    return tf.where(positions > positions[:, None], MASKED_SCORE, 0.0)
