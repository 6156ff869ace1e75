"""Keeps a decoder from writing a token, or from repeating a run of tokens."""

import tensorflow as tf

_BLOCKED = -1e9  # A logit. It is finite, so that a row with nothing else left has no NaN.


def block_token(logits: tf.Tensor, token: int) -> tf.Tensor:
    """Blocks one token in logits [rows, vocabulary]. Adding a mask would pass over all of them."""
    rows = tf.range(tf.shape(logits)[0])
    return _block(logits, rows, tf.fill(tf.shape(rows), token))


def block_repeats(logits: tf.Tensor, history: tf.Tensor, size: int, eos_id: int) -> tf.Tensor:
    """Blocks each token that would end a run of `size` tokens which the history already has.

    Args:
      logits: [rows, vocabulary].
      history: [rows, steps], the tokens decoded so far.
      size: at least 1.
      eos_id: the end marker, which pads finished rows and is never blocked.
    """
    # Run r of the history is history[r : r + size]. It matches if it begins as the history ends.
    last_tokens = history[:, size - 1 :]
    runs = tf.shape(last_tokens)[1]
    matches = last_tokens != eos_id
    for offset in range(size - 1):
        of_each_run = history[:, offset : offset + runs]
        of_the_end = history[:, runs + offset : runs + offset + 1]
        matches &= of_each_run == of_the_end
    rows = tf.cast(tf.where(matches)[:, 0], tf.int32)
    return _block(logits, rows, tf.boolean_mask(last_tokens, matches))


def _block(logits: tf.Tensor, rows: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
    places = tf.stack([rows, tokens], axis=1)
    return tf.tensor_scatter_nd_update(logits, places, tf.fill(tf.shape(rows), _BLOCKED))
