"""Overlapping windows over long contexts, and the best span."""

import math
from collections.abc import Callable

import tensorflow as tf

from nmt_nas.layers.masks import MASKED_SCORE


def read_in_windows(
    logits_of: Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tuple[tf.Tensor, ...]],
    tokens: tf.Tensor,
    lengths: tf.Tensor,
    size: int,
) -> list[tf.Tensor]:
    """Reads each context in windows that overlap by half, and joins their logits.

    A token takes its logits from the window in whose middle half it lies.

    Args:
      logits_of: takes the windows' tokens, their lengths, and the example that each belongs to.
        It returns any number of logits, [windows, time] each.
      tokens: [batch, time, columns].
      lengths: [batch].
      size: the most tokens in a window.

    Returns:
      Each of those logits as [batch, time], masked at padding.
    """
    stride = size // 2
    longest = tf.shape(tokens)[1]
    last_starts = tf.maximum(lengths - size, 0)  # The last window ends with the context.
    window_counts = 1 + (last_starts + stride - 1) // stride  # [batch]

    # Cut the windows. Each context numbers its own from 0.
    numbers = tf.ragged.range(window_counts, row_splits_dtype=tf.int32)  # [batch, (windows)]
    owners = numbers.value_rowids()  # [windows]
    starts = tf.minimum(numbers.values * stride, tf.gather(last_starts, owners))
    width = tf.minimum(size, longest)
    flat_tokens = tf.reshape(tokens, [-1, tokens.shape[2]])
    windows = tf.gather(flat_tokens, (owners * longest + starts)[:, None] + tf.range(width))
    window_lengths = tf.minimum(tf.gather(lengths, owners), size)
    window_logits = logits_of(windows, window_lengths, owners)

    # Find each token's window, and its place among the tokens of all windows: [batch, time].
    positions = tf.minimum(tf.range(longest), lengths[:, None] - 1)
    number = tf.clip_by_value((positions - stride // 2) // stride, 0, window_counts[:, None] - 1)
    window = numbers.row_starts()[:, None] + number
    places = window * width + positions - tf.gather(starts, window)
    is_real = tf.sequence_mask(lengths, longest)
    return [
        tf.where(is_real, tf.gather(tf.reshape(logits, [-1]), places), MASKED_SCORE)
        for logits in window_logits
    ]


def best_spans(
    start_logits: tf.Tensor, end_logits: tf.Tensor, most_tokens: int
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Finds the span of at most `most_tokens` with the highest p(start) * p(end).

    The logits are [batch, time]. Returns the span's first token, its last token and that product,
    [batch] each.
    """
    start_scores = tf.nn.log_softmax(start_logits)
    end_scores = tf.nn.log_softmax(end_logits)
    end_scores = tf.pad(end_scores, [[0, 0], [0, most_tokens]], constant_values=-math.inf)

    # A span is its first token and a number of further tokens: [batch, first, further].
    lasts = tf.range(tf.shape(start_scores)[1])[:, None] + tf.range(most_tokens)
    span_scores = start_scores[..., None] + tf.gather(end_scores, lasts, axis=1)
    span_scores = tf.reshape(span_scores, [tf.shape(start_scores)[0], -1])

    best = tf.argmax(span_scores, 1, tf.int32)
    first = best // most_tokens
    last = first + best % most_tokens
    return first, last, tf.exp(tf.reduce_max(span_scores, 1))
