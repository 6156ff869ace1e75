"""Dropout masks from one random byte an entry, since random bits are most of their cost."""

import math

import tensorflow as tf

_BYTE_VALUES = 256
_BYTES_IN_WORD = 4


def rounded_rate(rate: float) -> float:
    """Returns the nearest rate that one byte can give: a multiple of 1/256, below 1."""
    return min(round(_BYTE_VALUES * rate), _BYTE_VALUES - 1) / _BYTE_VALUES


def draw_kept(rate: float, rows: tf.Tensor, width: int, seed: tf.Tensor) -> tf.Tensor:
    """Draws [rows, width] of 0, with probability `rounded_rate(rate)`, and otherwise 1."""
    words_in_row = math.ceil(width / _BYTES_IN_WORD)
    words = tf.random.stateless_uniform(
        [rows, words_in_row], seed, minval=None, maxval=None, dtype=tf.int32
    )
    draws = tf.reshape(tf.bitcast(words, tf.uint8), [-1, _BYTES_IN_WORD * words_in_row])
    threshold = round(_BYTE_VALUES * rounded_rate(rate))
    return tf.cast(draws[:, :width] >= threshold, tf.float32)
