"""One step of greedy, sampled and beam decoding: from logits to the next hypotheses."""

import math
from typing import NamedTuple

import tensorflow as tf

from nmt_nas.translation.config import DecodeConfig


class Beam(NamedTuple):
    """The hypotheses so far. Each field is [sentences, hypotheses].

    Greedy and sampled decoding have one hypothesis.
    """

    token: tf.Tensor  # The latest.
    log_prob: tf.Tensor
    score: tf.Tensor
    length: tf.Tensor
    done: tf.Tensor
    coverage: tf.Tensor  # With one more axis: the source, or nothing without a coverage penalty.


def extend_one(beam: Beam, logits: tf.Tensor | None, token: tf.Tensor, eos_id: int) -> Beam:
    """Appends `token` [sentences] to a beam of one hypothesis. Without `logits`, it is unscored."""
    token = token[:, None]
    log_prob = beam.log_prob
    if logits is not None:
        log_prob = log_prob + tf.gather(logits, token, batch_dims=1) - _log_normalizer(logits)
    return beam._replace(token=token, log_prob=log_prob, score=log_prob, done=token == eos_id)


def extend_beam(
    beam: Beam, logits: tf.Tensor, config: DecodeConfig, eos_id: int
) -> tuple[Beam, tf.Tensor]:
    """Makes one step of the tutorial's beam search. Gives the new beam, and each slot's parent.

    `logits` is [sentences, hypotheses, vocabulary]. Finished hypotheses stay in the beam and
    compete. As in the tutorial, the end marker counts towards the length, and coverage towards
    the score, only from the step after it.
    """
    width, vocab_size = logits.shape[1:]
    offsets = beam.log_prob - _log_normalizer(logits)[..., 0]  # A logit plus this is a log_prob.
    endings = _endings(beam, logits, offsets, config, eos_id)
    continuations = _continuations(beam, logits, offsets, config, eos_id)
    options = _Options(*(tf.concat(pair, 1) for pair in zip(endings, continuations, strict=True)))

    score, best = tf.math.top_k(options.score, width)
    chosen = of_slots(options.index, best)
    parents = chosen // vocab_size
    token = chosen % vocab_size
    new_beam = Beam(
        token=token,
        log_prob=of_slots(options.log_prob, best),
        score=score,
        length=of_slots(beam.length + tf.cast(~beam.done, tf.float32), parents),
        done=token == eos_id,
        coverage=of_slots(beam.coverage, parents),
    )
    return new_beam, parents


class _Options(NamedTuple):
    """Ways to extend a beam. Each is [sentences, options]."""

    index: tf.Tensor  # The parent's slot × the vocabulary's size + the token.
    log_prob: tf.Tensor
    score: tf.Tensor


def _endings(
    beam: Beam, logits: tf.Tensor, offsets: tf.Tensor, config: DecodeConfig, eos_id: int
) -> _Options:
    """Each hypothesis may end now, or stay as it has ended."""
    width, vocab_size = logits.shape[1:]
    log_prob = tf.where(beam.done, beam.log_prob, offsets + logits[..., eos_id])
    score = log_prob / _length_penalty(beam.length, config)
    if config.coverage_penalty_weight:
        covered = tf.where(beam.coverage == 0, 1.0, tf.minimum(beam.coverage, 1.0))
        penalty = tf.reduce_sum(tf.math.log(covered), axis=2)
        score += config.coverage_penalty_weight * tf.where(beam.done, penalty, 0.0)
    index = tf.broadcast_to(tf.range(width) * vocab_size + eos_id, tf.shape(log_prob))
    return _Options(index, log_prob, score)


def _continuations(
    beam: Beam, logits: tf.Tensor, offsets: tf.Tensor, config: DecodeConfig, eos_id: int
) -> _Options:
    """Each unfinished hypothesis may go on with a word."""
    width, vocab_size = logits.shape[1:]
    # Unfinished slots have one length, so their best continuations are simply the likeliest. Those
    # use only the words that are likeliest in some slot, of which one may be the end marker.
    totals = logits + tf.where(beam.done, -math.inf, offsets)[..., None]
    _, words = tf.math.top_k(tf.reduce_max(totals, axis=1), min(width + 1, vocab_size))
    count = width * words.shape[1]
    log_prob = tf.reshape(tf.gather(totals, words, axis=2, batch_dims=1), [-1, count])
    index = tf.reshape(tf.range(width)[:, None] * vocab_size + words[:, None], [-1, count])
    log_prob = tf.where(index % vocab_size == eos_id, -math.inf, log_prob)
    length = tf.reduce_max(beam.length, axis=1, keepdims=True) + 1
    return _Options(index, log_prob, log_prob / _length_penalty(length, config))


def is_decided(beam: Beam, limits: tf.Tensor, config: DecodeConfig) -> tf.Tensor:
    """Tells for each sentence whether its first hypothesis has ended, and no other can pass it."""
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
    largest_logit = tf.reduce_max(logits, -1, keepdims=True)
    largest_probability = tf.reduce_max(tf.nn.softmax(logits), -1, keepdims=True)
    return largest_logit - tf.math.log(largest_probability)
