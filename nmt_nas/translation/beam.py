"""One step of greedy, sampled and beam decoding: from logits to the next hypotheses."""

import math
from typing import NamedTuple

import tensorflow as tf

from nmt_nas.models.gnmt.config import DecodeConfig


class Beam(NamedTuple):
    """Each is [sentences, hypotheses]. Greedy and sampled decoding have one hypothesis."""

    token: tf.Tensor  # The latest.
    log_prob: tf.Tensor
    score: tf.Tensor
    length: tf.Tensor
    done: tf.Tensor
    coverage: tf.Tensor  # With one more axis: the source, or nothing without a coverage penalty.


def extend_one(beam: Beam, logits: tf.Tensor, token: tf.Tensor, eos_id: int) -> Beam:
    token = token[:, None]
    log_prob = beam.log_prob + tf.gather(logits, token, batch_dims=1) - _log_normalizer(logits)
    return beam._replace(token=token, log_prob=log_prob, score=log_prob, done=token == eos_id)


def extend_beam(
    beam: Beam, logits: tf.Tensor, config: DecodeConfig, eos_id: int
) -> tuple[Beam, tf.Tensor]:
    """One step of the tutorial's beam search: the new beam, and each slot's parent.

    Finished hypotheses stay in the beam and compete. As in the tutorial, the end marker counts
    towards the length, and coverage towards the score, only from the step after it.
    """
    width, vocab_size = logits.shape[1:]
    offsets = beam.log_prob - _log_normalizer(logits)[..., 0]
    # Unfinished slots have one length, so their best continuations are simply the likeliest. Those
    # use only the words that are likeliest in some slot, of which one may be the end marker.
    totals = logits + tf.where(beam.done, -math.inf, offsets)[..., None]
    _, words = tf.math.top_k(tf.reduce_max(totals, axis=1), min(width + 1, vocab_size))
    count = width * words.shape[1]
    going = tf.reshape(tf.gather(totals, words, axis=2, batch_dims=1), [-1, count])
    chosen = tf.reshape(tf.range(width)[:, None] * vocab_size + words[:, None], [-1, count])
    going = tf.where(chosen % vocab_size == eos_id, -math.inf, going)
    going_length = tf.reduce_max(beam.length, axis=1, keepdims=True) + 1
    ending = tf.where(beam.done, beam.log_prob, offsets + logits[..., eos_id])
    ending_scores = ending / _length_penalty(beam.length, config)
    if config.coverage_penalty_weight:
        covered = tf.where(beam.coverage == 0, 1.0, tf.minimum(beam.coverage, 1.0))
        penalty = tf.reduce_sum(tf.math.log(covered), axis=2)
        ending_scores += config.coverage_penalty_weight * tf.where(beam.done, penalty, 0.0)

    scores = tf.concat([ending_scores, going / _length_penalty(going_length, config)], 1)
    score, best = tf.math.top_k(scores, width)
    ends = tf.broadcast_to(tf.range(width) * vocab_size + eos_id, tf.shape(ending))
    option = of_slots(tf.concat([ends, chosen], 1), best)
    parents, token = option // vocab_size, option % vocab_size
    new_beam = Beam(
        token=token,
        log_prob=of_slots(tf.concat([ending, going], 1), best),
        score=score,
        length=of_slots(beam.length + tf.cast(~beam.done, tf.float32), parents),
        done=token == eos_id,
        coverage=of_slots(beam.coverage, parents),
    )
    return new_beam, parents


def is_decided(beam: Beam, limits: tf.Tensor, config: DecodeConfig) -> tf.Tensor:
    """[sentences]: the first hypothesis has its final score, and no other can still pass it."""
    lengths = tf.where(beam.done, beam.length, tf.cast(limits[:, None], tf.float32))
    ceiling = tf.reduce_max(beam.log_prob / _length_penalty(lengths, config), axis=1)
    return beam.done[:, 0] & (ceiling <= beam.score[:, 0]) & (not config.coverage_penalty_weight)


def of_slots(values: tf.Tensor, slots: tf.Tensor) -> tf.Tensor:
    return tf.gather(values, slots, batch_dims=1)


def _length_penalty(lengths: tf.Tensor, config: DecodeConfig) -> tf.Tensor | float:
    weight = config.length_penalty_weight
    return ((5 + lengths) / 6) ** weight if weight else 1.0


def _log_normalizer(logits: tf.Tensor) -> tf.Tensor:
    """log Σ exp over the last axis. On a CPU, `softmax` is the quickest way to the sum."""
    largest = (tf.reduce_max(t, -1, keepdims=True) for t in (logits, tf.nn.softmax(logits)))
    return next(largest) - tf.math.log(next(largest))
