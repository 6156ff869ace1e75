"""What the small presets tell the reader beside its word vectors. The paper has none of it."""

import math

import tensorflow as tf

from nmt_nas.kernels.padding import is_padded
from squad.tokens import SHAPES, Column

SHAPE_WIDTH = len(SHAPES) + 1
MATCH_WIDTH = 12
# A word's rank is its place among the vectors, which list the most frequent first.
_COMMON_RANK = 30
_RARE_RANK = 20_000
_REACHES = (3, 10)  # How many tokens on each side count as a token's surroundings.


def rarity(tokens: tf.Tensor) -> tf.Tensor:
    """Rates each token from 0, for the commonest words, to 1: [batch, time]."""
    rank = tf.clip_by_value(tf.cast(tokens[..., Column.ID], tf.float32), _COMMON_RANK, _RARE_RANK)
    return tf.math.log(rank / _COMMON_RANK) / math.log(_RARE_RANK / _COMMON_RANK)


def shapes(tokens: tf.Tensor) -> tf.Tensor:
    """Gives each token's shape, such as a year or a name, and its rarity.

    The result is [batch, time, SHAPE_WIDTH].
    """
    one_hot = tf.one_hot(tokens[..., Column.SHAPE], len(SHAPES))
    return tf.concat([one_hot, rarity(tokens)[..., None]], 2)


def matches(
    tokens: tf.Tensor, is_real: tf.Tensor, others: tf.Tensor, other_is_real: tf.Tensor
) -> tf.Tensor:
    """Describes how each token and its surroundings recur in the other text.

    Args:
      tokens: [batch, time, columns].
      is_real: [batch, time], 0 at padding.
      others: the other text's tokens, [batch, other, columns].
      other_is_real: [batch, other].

    Returns:
      [batch, time, MATCH_WIDTH].
    """
    both_real = is_real[:, :, None] * other_is_real[:, None]

    def same(column: Column) -> tf.Tensor:
        is_equal = tokens[:, :, None, column] == others[:, None, :, column]
        return tf.cast(is_equal, tf.float32) * both_real

    same_word = same(Column.WORD)  # [batch, time, other]
    same_stem = same(Column.STEM)
    has_word = tf.reduce_max(same_word, 2)  # [batch, time]
    has_stem = tf.reduce_max(same_stem, 2)

    worth = _worth(same_stem, others, other_is_real)
    in_sentence = _share(_counts_in_sentence(same_stem, tokens, is_real), worth)
    in_best_sentence = tf.reduce_max(in_sentence * is_real, 1, keepdims=True)
    nearby = _shares_nearby(same_stem, worth, tokens)
    in_pair = _is_in_matching_pair(same_stem)

    of_token = [
        has_word,
        has_stem,
        has_stem * rarity(tokens),
        4 * _share(same_stem, worth),
        in_pair,
    ]
    of_sentence = [
        2 * in_sentence,
        in_sentence / (in_best_sentence + 1e-3),
        3 * (in_best_sentence - in_sentence),
    ]
    return tf.stack([*of_token, *of_sentence, *nearby], 2)


def _worth(same_stem: tf.Tensor, others: tf.Tensor, other_is_real: tf.Tensor) -> tf.Tensor:
    """Weighs the other text's tokens, to a total of 1: [batch, 1, other].

    A match says more if its word is rare in the language, and rare in this text.
    """
    repeats = tf.maximum(tf.reduce_sum(same_stem, 1), 1)
    worth = (0.1 + rarity(others)) * other_is_real * tf.math.rsqrt(repeats)
    return (worth / tf.reduce_sum(worth, 1, keepdims=True))[:, None]


def _share(counts: tf.Tensor, worth: tf.Tensor) -> tf.Tensor:
    """Adds up the worth of the other tokens that have a match: [batch, time, other] counts."""
    return tf.reduce_sum(tf.minimum(counts, 1) * worth, 2)


def _counts_in_sentence(same_stem: tf.Tensor, tokens: tf.Tensor, is_real: tf.Tensor) -> tf.Tensor:
    """Counts the matches of each other token in each token's sentence: [batch, time, other]."""
    sentences = tokens[..., Column.SENTENCE]
    # A window of a long context may begin in any sentence.
    sentences = (sentences - sentences[:, :1]) * tf.cast(is_real, tf.int32)
    most = tf.shape(tokens)[1] if is_padded() else tf.reduce_max(sentences) + 1
    is_member = tf.one_hot(sentences, most)  # [batch, time, sentence]
    by_sentence = tf.matmul(is_member, same_stem, transpose_a=True)  # [batch, sentence, other]
    return tf.matmul(is_member, by_sentence)


def _shares_nearby(same_stem: tf.Tensor, worth: tf.Tensor, tokens: tf.Tensor) -> list[tf.Tensor]:
    """Gives the share that matches before a token and after it, for each reach: [batch, time]."""
    up_to_here = tf.cumsum(same_stem, 1)
    length = tf.shape(tokens)[1]
    shares = []
    for reach in _REACHES:
        before_reach = tf.pad(up_to_here, [[0, 0], [reach + 1, 0], [0, 0]])[:, :length]
        last_in_reach = tf.minimum(tf.range(length) + reach, length - 1)
        up_to_reach = tf.gather(up_to_here, last_in_reach, axis=1)
        shares.append(3 * _share(up_to_here - same_stem - before_reach, worth))
        shares.append(3 * _share(up_to_reach - up_to_here, worth))
    return shares


def _is_in_matching_pair(same_stem: tf.Tensor) -> tf.Tensor:
    """Marks the tokens that recur together with a neighbour, in the same order: [batch, time]."""
    both_match = same_stem[:, 1:, 1:] * same_stem[:, :-1, :-1]
    begins_pair = tf.reduce_max(tf.pad(both_match, [[0, 0], [0, 1], [0, 1]]), 2)
    ends_pair = tf.pad(begins_pair, [[0, 0], [1, 0]])[:, :-1]
    return tf.maximum(begins_pair, ends_pair)
