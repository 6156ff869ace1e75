"""What the small presets tell the reader beside its word vectors. The paper has none of it."""

import math

import tensorflow as tf

from squad.tokens import SHAPES, Column

SHAPE_WIDTH, MATCH_WIDTH = len(SHAPES) + 1, 12
_COMMON_RANK, _RARE_RANK = 30, 20_000
_NEARBY = (3, 10)


def rarity(tokens: tf.Tensor) -> tf.Tensor:
    """[batch, time]: from 0 for the commonest words to 1, by their place among the vectors."""
    rank = tf.clip_by_value(tf.cast(tokens[..., Column.ID], tf.float32), _COMMON_RANK, _RARE_RANK)
    return tf.math.log(rank / _COMMON_RANK) / math.log(_RARE_RANK / _COMMON_RANK)


def shapes(tokens: tf.Tensor) -> tf.Tensor:
    """[batch, time, SHAPE_WIDTH]."""
    one_hot = tf.one_hot(tokens[..., Column.SHAPE], len(SHAPES))
    return tf.concat([one_hot, rarity(tokens)[..., None]], 2)


def matches(
    tokens: tf.Tensor, is_real: tf.Tensor, others: tf.Tensor, other_is_real: tf.Tensor
) -> tf.Tensor:
    """[batch, time, MATCH_WIDTH]: how each token and its surroundings recur in the other text."""
    both_real = is_real[:, :, None] * other_is_real[:, None]  # [batch, time, other]
    word, stem = (
        tf.cast(tokens[:, :, None, column] == others[:, None, :, column], tf.float32) * both_real
        for column in (Column.WORD, Column.STEM)
    )
    has_word, has_stem = tf.reduce_max(word, 2), tf.reduce_max(stem, 2)
    # A match says more if its word is rare in the language, and rare in this text.
    repeats = tf.maximum(tf.reduce_sum(stem, 1), 1)
    worth = (0.1 + rarity(others)) * other_is_real * tf.math.rsqrt(repeats)
    worth = (worth / tf.reduce_sum(worth, 1, keepdims=True))[:, None]

    def share(counts: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.minimum(counts, 1) * worth, 2)

    sentences = tokens[..., Column.SENTENCE]
    sentences = (sentences - sentences[:, :1]) * tf.cast(is_real, tf.int32)
    member = tf.one_hot(sentences, tf.reduce_max(sentences) + 1)  # [batch, time, sentence]
    in_sentence = share(tf.matmul(member, tf.matmul(member, stem, transpose_a=True)))
    best = tf.reduce_max(in_sentence * is_real, 1, keepdims=True)

    up_to = tf.cumsum(stem, 1)
    length, nearby = tf.shape(tokens)[1], []
    for reach in _NEARBY:
        earlier = tf.pad(up_to, [[0, 0], [reach + 1, 0], [0, 0]])[:, :length]
        later = tf.gather(up_to, tf.minimum(tf.range(length) + reach, length - 1), axis=1)
        nearby += [3 * share(up_to - stem - earlier), 3 * share(later - up_to)]
    pairs = tf.reduce_max(tf.pad(stem[:, 1:, 1:] * stem[:, :-1, :-1], [[0, 0], [0, 1], [0, 1]]), 2)
    in_pair = tf.maximum(pairs, tf.pad(pairs, [[0, 0], [1, 0]])[:, :-1])
    own = [has_word, has_stem, has_stem * rarity(tokens), 4 * share(stem), in_pair]
    sentence = [2 * in_sentence, in_sentence / (best + 1e-3), 3 * (best - in_sentence)]
    return tf.stack([*own, *sentence, *nearby], 2)
