"""Greedy, sampled and beam decoding inside the graph. Finished sentences leave the batch."""

import math
from typing import Any, NamedTuple

import tensorflow as tf

from nmt_nas.layers.scan import any_batch_size, tensors_of, with_tensors
from nmt_nas.seq2seq.config import DecodeConfig
from nmt_nas.seq2seq.model import Seq2Seq


class Decoded(NamedTuple):
    ids: tf.Tensor  # [batch, hypotheses, steps], best first, padded with the end marker.
    scores: tf.Tensor  # [batch, hypotheses]


class Beam(NamedTuple):
    """Each is [sentences, hypotheses]. Greedy and sampled decoding have one hypothesis."""

    token: tf.Tensor  # The latest.
    log_prob: tf.Tensor
    score: tf.Tensor
    length: tf.Tensor
    done: tf.Tensor
    coverage: tf.Tensor  # With one more axis: the source, or nothing without a coverage penalty.


def decode(
    model: Seq2Seq,
    config: DecodeConfig,
    markers: tuple[int, int],
    source: tf.Tensor,
    lengths: tf.Tensor,
    limits: tf.Tensor,
    seeds: tf.Tensor,
) -> Decoded:
    """Decodes a batch.

    Args:
      model: the model.
      config: how to decode.
      markers: the ids of the start and end markers.
      source: ids [batch, source].
      lengths: [batch], each at least 1.
      limits: [batch], the most steps for each sentence, each at least 1.
      seeds: [batch], int64. What a sentence samples depends on its own seed alone.
    """
    sos_id, eos_id = markers
    width = config.hypotheses
    batch_size, most_steps = tf.size(lengths), tf.reduce_max(limits)
    start = model.start(source, lengths)
    covered_length = tf.reduce_max(lengths) if config.coverage_penalty_weight else 0

    def advance(step: tf.Tensor, live: _Live, result: Decoded) -> tuple[Any, ...]:
        projected = tf.matmul(
            model.target_embedding(_flat(live.beam.token)), start.embedding_kernel
        )
        memory = with_tensors(start.memory, live.memory)
        state = tf.nest.map_structure(_flat, live.state)
        output, alignment, state = model.decoder.step(projected, state, start.weights, memory)
        logits = model.output_projection(output)
        state = tf.nest.map_structure(lambda value: _by_sentence(value, width), state)
        ids = live.ids
        if config.infer_mode == "beam_search":
            beam = live.beam
            if config.coverage_penalty_weight:
                added = tf.where(beam.done[..., None], 0.0, _by_sentence(alignment, width))
                beam = beam._replace(coverage=beam.coverage + added)
            beam, parents = _extend_beam(beam, _by_sentence(logits, width), config, eos_id)
            state, ids = tf.nest.map_structure(lambda v: _of_parents(v, parents), (state, ids))
        else:
            choosing = logits
            if config.infer_mode == "sample":
                noise = _gumbel_noise(tf.gather(seeds, live.index), step, logits.shape[1])
                choosing = logits / config.sampling_temperature + noise
            beam = _extend_one(live.beam, logits, tf.argmax(choosing, 1, tf.int32), eos_id)
        ids = tf.where(tf.range(most_steps) == step, beam.token[..., None], ids)
        live = live._replace(beam=beam, state=state, ids=ids)
        ended = tf.reduce_all(beam.done, axis=1) | (tf.gather(limits, live.index) <= step + 1)
        live, result = tf.cond(
            tf.reduce_any(ended), lambda: _retire(live, result, ended), lambda: (live, result)
        )
        return step + 1, live, result

    # Only the first slot starts alive, or every slot would grow the same hypothesis.
    unused = tf.broadcast_to(tf.range(width) > 0, [batch_size, width])
    log_prob = tf.where(unused, -math.inf, 0.0)
    beam = Beam(
        token=tf.fill([batch_size, width], sos_id),
        log_prob=log_prob,
        score=log_prob,
        length=tf.zeros([batch_size, width]),
        done=unused,
        coverage=tf.zeros([batch_size, width, covered_length]),
    )
    ids = tf.fill([batch_size, width, most_steps], eos_id)
    state = tf.nest.map_structure(lambda value: tf.tile(value[:, None], [1, width, 1]), start.state)
    live = _Live(tf.range(batch_size), beam, ids, state, tensors_of(start.memory))
    variables = (tf.constant(0), live, Decoded(ids, log_prob))
    steps, _, result = tf.while_loop(
        lambda step, live, result: tf.size(live.index) > 0,
        advance,
        variables,
        shape_invariants=tf.nest.map_structure(any_batch_size, variables),
    )
    return Decoded(result.ids[..., :steps], result.scores)


class _Live(NamedTuple):
    """The sentences still being decoded, along the first axis of every tensor."""

    index: tf.Tensor  # Position in the batch.
    beam: Beam
    ids: tf.Tensor
    state: Any
    memory: list[tf.Tensor]  # One copy for a sentence's whole beam.


def _retire(live: _Live, result: Decoded, ended: tf.Tensor) -> tuple[_Live, Decoded]:
    leaving, staying = tf.where(ended)[:, 0], tf.where(~ended)[:, 0]
    positions = tf.gather(live.index, leaving)[:, None]
    result = Decoded(
        tf.tensor_scatter_nd_update(result.ids, positions, tf.gather(live.ids, leaving)),
        tf.tensor_scatter_nd_update(result.scores, positions, tf.gather(live.beam.score, leaving)),
    )
    return tf.nest.map_structure(lambda value: tf.gather(value, staying), live), result


def _extend_one(beam: Beam, logits: tf.Tensor, token: tf.Tensor, eos_id: int) -> Beam:
    token = token[:, None]
    log_prob = beam.log_prob + tf.gather(tf.nn.log_softmax(logits), token, batch_dims=1)
    return beam._replace(token=token, log_prob=log_prob, score=log_prob, done=token == eos_id)


def _extend_beam(
    beam: Beam, logits: tf.Tensor, config: DecodeConfig, eos_id: int
) -> tuple[Beam, tf.Tensor]:
    """One step of the tutorial's beam search: the new beam, and each slot's parent.

    Finished hypotheses stay in the beam and compete. As in the tutorial, the end marker counts
    towards the length, and coverage towards the score, only from the step after it.
    """
    width, vocab_size = logits.shape[1:]
    # A slot's best continuations are its likeliest tokens and, being one shorter, the end marker.
    log_probs = tf.nn.log_softmax(logits)
    best, tokens = tf.math.top_k(log_probs, min(width + 1, vocab_size))
    best = tf.concat([tf.where(tokens == eos_id, -math.inf, best), log_probs[..., eos_id, None]], 2)
    tokens = tf.pad(tokens, [[0, 0], [0, 0], [0, 1]], constant_values=eos_id)
    num_options = tokens.shape[2]
    is_end = tf.range(num_options) == num_options - 1

    done = beam.done[..., None]
    totals = beam.log_prob[..., None] + tf.where(done, tf.where(is_end, 0.0, -math.inf), best)
    lengths = beam.length[..., None] + tf.cast(~done & ~is_end, tf.float32)
    scores = totals / ((5 + lengths) / 6) ** config.length_penalty_weight
    if config.coverage_penalty_weight:
        covered = tf.where(beam.coverage == 0, 1.0, tf.minimum(beam.coverage, 1.0))
        penalty = tf.reduce_sum(tf.math.log(covered), axis=2, keepdims=True)
        scores += config.coverage_penalty_weight * tf.where(done, penalty, 0.0)

    def all_options(values: tf.Tensor) -> tf.Tensor:
        return tf.reshape(values, [-1, width * num_options])

    score, chosen = tf.math.top_k(all_options(scores), width)
    parents = chosen // num_options
    was_done = _of_parents(beam.done, parents)
    token = tf.where(was_done, eos_id, tf.gather(all_options(tokens), chosen, batch_dims=1))
    new_beam = Beam(
        token=token,
        log_prob=tf.gather(all_options(totals), chosen, batch_dims=1),
        score=score,
        length=_of_parents(beam.length, parents) + tf.cast(~was_done, tf.float32),
        done=token == eos_id,
        coverage=_of_parents(beam.coverage, parents),
    )
    return new_beam, parents


def _gumbel_noise(seeds: tf.Tensor, step: tf.Tensor, vocab_size: int) -> tf.Tensor:
    """[sentences, vocabulary]. The largest of logits plus this is a draw from their softmax."""

    def uniform(seed: tf.Tensor) -> tf.Tensor:
        return tf.random.stateless_uniform([vocab_size], [seed, tf.cast(step, tf.int64)])

    draws = tf.map_fn(uniform, seeds, fn_output_signature=tf.TensorSpec([vocab_size]))
    return -tf.math.log(-tf.math.log(draws))


def _of_parents(values: tf.Tensor, parents: tf.Tensor) -> tf.Tensor:
    return tf.gather(values, parents, batch_dims=1)


def _flat(values: tf.Tensor) -> tf.Tensor:
    return tf.reshape(values, [-1, *values.shape[2:]])


def _by_sentence(values: tf.Tensor, width: int) -> tf.Tensor:
    return tf.reshape(values, [-1, width, values.shape[1] or tf.shape(values)[1]])
