"""Overlapping windows over long contexts, and the best span."""

import math
from collections.abc import Callable

import tensorflow as tf

from nmt_nas.layers.sublayers import HIDDEN


def read_in_windows(
    logits_of: Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tuple[tf.Tensor, ...]],
    tokens: tf.Tensor,
    lengths: tf.Tensor,
    size: int,
) -> list[tf.Tensor]:
    """Logits [batch, time], each token's from the window in whose middle half it lies.

    `logits_of` takes the windows' tokens and lengths, and the example that each belongs to.
    """
    stride, longest = size // 2, tf.shape(tokens)[1]
    last_starts = tf.maximum(lengths - size, 0)  # The last window ends with the context.
    counts = 1 + (last_starts + stride - 1) // stride
    numbers = tf.ragged.range(counts, row_splits_dtype=tf.int32)
    owners = numbers.value_rowids()
    starts = tf.minimum(numbers.values * stride, tf.gather(last_starts, owners))
    width = tf.minimum(size, longest)
    flat = tf.reshape(tokens, [-1, tokens.shape[2]])
    windows = tf.gather(flat, (owners * longest + starts)[:, None] + tf.range(width))
    found = logits_of(windows, tf.minimum(tf.gather(lengths, owners), size), owners)

    positions = tf.minimum(tf.range(longest), lengths[:, None] - 1)
    number = tf.clip_by_value((positions - stride // 2) // stride, 0, counts[:, None] - 1)
    window = numbers.row_starts()[:, None] + number
    places = window * width + positions - tf.gather(starts, window)
    is_real = tf.sequence_mask(lengths, longest)
    return [tf.where(is_real, tf.gather(tf.reshape(one, [-1]), places), HIDDEN) for one in found]


def best_spans(
    start_logits: tf.Tensor, end_logits: tf.Tensor, most_tokens: int
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The first and last token with the highest product of probabilities, and that product."""
    starts, ends = tf.nn.log_softmax(start_logits), tf.nn.log_softmax(end_logits)
    ends = tf.pad(ends, [[0, 0], [0, most_tokens]], constant_values=-math.inf)
    lasts = tf.range(tf.shape(starts)[1])[:, None] + tf.range(most_tokens)
    totals = starts[..., None] + tf.gather(ends, lasts, axis=1)  # [batch, first, extra tokens]
    totals = tf.reshape(totals, [tf.shape(starts)[0], -1])
    best = tf.argmax(totals, 1, tf.int32)
    first = best // most_tokens
    return first, first + best % most_tokens, tf.exp(tf.reduce_max(totals, 1))
