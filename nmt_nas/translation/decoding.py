"""Greedy, sampled and beam decoding inside the graph. Finished sentences leave the batch."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from nmt_nas.kernels.nests import any_batch_size, tensors_of, with_tensors
from nmt_nas.translation.beam import Beam, extend_beam, extend_one, is_decided, of_slots
from nmt_nas.translation.blocking import block_repeats, block_token
from nmt_nas.translation.config import DecodeConfig
from nmt_nas.translation.model import Predictor


class Decoded(NamedTuple):
    ids: tf.Tensor  # [batch, hypotheses, steps], best first, padded with the end marker.
    scores: tf.Tensor  # [batch, hypotheses]


def decode(
    model: Predictor,
    config: DecodeConfig,
    markers: tuple[int, int],
    source: tf.Tensor,
    lengths: tf.Tensor,
    limits: tf.Tensor,
    seeds: tf.Tensor,
    best_only: tf.Tensor | bool = False,
    *,
    blocks_start: bool = False,
    with_scores: bool = True,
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
      best_only: stop when a sentence's best hypothesis is known, and leave its others unfinished.
      blocks_start: never write the start marker.
      with_scores: without them, only a beam needs a softmax. Other modes then give scores of 0.
    """
    sos_id, eos_id = markers
    width = config.hypotheses
    batch_size = tf.size(lengths)
    most_steps = tf.reduce_max(limits)
    start = model.stepper(source, lengths)

    def advance(step: tf.Tensor, live: _Live, _: tf.Tensor) -> tuple[tf.Tensor, _Live, tf.Tensor]:
        # The model sees one row for each hypothesis.
        memory = with_tensors(start.memory, live.memory)
        tokens, state = tf.nest.map_structure(_flat, (live.beam.token, live.state))
        logits, alignment, state = start.advance(step, tokens, state, memory)
        if blocks_start:
            logits = block_token(logits, sos_id)
        if config.no_repeat_ngram_size:
            history = _flat(live.ids)[:, :step]
            logits = block_repeats(logits, history, config.no_repeat_ngram_size, eos_id)
        state = tf.nest.map_structure(lambda value: _by_sentence(value, width), state)
        live = live._replace(state=state)

        if config.infer_mode == "beam_search":
            live = _search(live, logits, alignment, config, eos_id)
        else:
            token = _choose(logits, tf.gather(seeds, live.index), step, config)
            scored_logits = logits if with_scores else None
            live = live._replace(beam=extend_one(live.beam, scored_logits, token, eos_id))
        is_this_step = tf.range(most_steps) == step
        live = live._replace(ids=tf.where(is_this_step, live.beam.token[..., None], live.ids))

        own_limits = tf.gather(limits, live.index)
        ended = tf.reduce_all(live.beam.done, axis=1) | (own_limits <= step + 1)
        if width > 1:
            ended |= is_decided(live.beam, own_limits, config) & best_only
        return step + 1, live, ended

    def advance_until_one_ends(step: tf.Tensor, live: _Live, result: Decoded) -> tuple[Any, ...]:
        # A `tf.cond` in each step would cost two ops for every tensor that the loop carries.
        variables = (step, live, tf.zeros_like(live.index, tf.bool))
        step, live, ended = _loop(lambda _, live, ended: ~tf.reduce_any(ended), advance, variables)
        return step, *_retire(live, result, ended)

    covered_length = tf.reduce_max(lengths) if config.coverage_penalty_weight else 0
    beam = _first_beam(batch_size, width, covered_length, sos_id)
    ids = tf.fill([batch_size, width, most_steps], eos_id)
    copies = tf.repeat(tf.range(batch_size)[:, None], width, axis=1)
    copies = tf.ensure_shape(copies, [None, width])
    state = tf.nest.map_structure(lambda value: tf.gather(value, copies), start.state)
    live = _Live(tf.range(batch_size), beam, ids, state, tensors_of(start.memory))
    variables = (tf.constant(0), live, Decoded(ids, beam.log_prob))
    steps, _, result = _loop(
        lambda step, live, result: tf.size(live.index) > 0, advance_until_one_ends, variables
    )
    return Decoded(result.ids[..., :steps], result.scores)


def _loop(goes_on: Callable[..., tf.Tensor], body: Callable[..., Any], variables: Any) -> Any:
    shapes = tf.nest.map_structure(any_batch_size, variables)
    return tf.while_loop(goes_on, body, variables, shape_invariants=shapes)


class _Live(NamedTuple):
    """The sentences still being decoded, along the first axis of every tensor."""

    index: tf.Tensor  # Position in the batch.
    beam: Beam
    ids: tf.Tensor
    state: Any
    memory: list[tf.Tensor]  # One copy for a sentence's whole beam.


def _first_beam(batch_size: tf.Tensor, width: int, covered_length: Any, sos_id: int) -> Beam:
    # Only the first slot starts alive, or every slot would grow the same hypothesis.
    unused = tf.broadcast_to(tf.range(width) > 0, [batch_size, width])
    log_prob = tf.where(unused, -math.inf, 0.0)
    return Beam(
        token=tf.fill([batch_size, width], sos_id),
        log_prob=log_prob,
        score=log_prob,
        length=tf.zeros([batch_size, width]),
        done=unused,
        coverage=tf.zeros([batch_size, width, covered_length]),
    )


def _search(
    live: _Live, logits: tf.Tensor, alignment: Any, config: DecodeConfig, eos_id: int
) -> _Live:
    """Extends each beam, and gives every new hypothesis its parent's state and tokens."""
    width = config.hypotheses
    beam = live.beam
    if config.coverage_penalty_weight:
        added = tf.where(beam.done[..., None], 0.0, _by_sentence(alignment, width))
        beam = beam._replace(coverage=beam.coverage + added)
    beam, parents = extend_beam(beam, _by_sentence(logits, width), config, eos_id)
    state = tf.nest.map_structure(lambda value: of_slots(value, parents), live.state)
    return live._replace(beam=beam, state=state, ids=of_slots(live.ids, parents))


def _choose(
    logits: tf.Tensor, seeds: tf.Tensor, step: tf.Tensor, config: DecodeConfig
) -> tf.Tensor:
    """Gives each sentence's likeliest token, or draws one."""
    if config.infer_mode == "sample":
        logits = logits / config.sampling_temperature + _gumbel_noise(seeds, step, logits.shape[1])
    return tf.argmax(logits, 1, tf.int32)


def _retire(live: _Live, result: Decoded, ended: tf.Tensor) -> tuple[_Live, Decoded]:
    """Moves the sentences that have ended out of the batch, and into the result."""
    leaving = tf.where(ended)[:, 0]
    staying = tf.where(~ended)[:, 0]
    positions = tf.gather(live.index, leaving)[:, None]
    result = Decoded(
        tf.tensor_scatter_nd_update(result.ids, positions, tf.gather(live.ids, leaving)),
        tf.tensor_scatter_nd_update(result.scores, positions, tf.gather(live.beam.score, leaving)),
    )
    return tf.nest.map_structure(lambda value: tf.gather(value, staying), live), result


def _gumbel_noise(seeds: tf.Tensor, step: tf.Tensor, vocab_size: int) -> tf.Tensor:
    """[sentences, vocabulary]. The largest of logits plus this is a draw from their softmax."""

    def uniform(seed: tf.Tensor) -> tf.Tensor:
        return tf.random.stateless_uniform([vocab_size], [seed, tf.cast(step, tf.int64)])

    draws = tf.map_fn(uniform, seeds, fn_output_signature=tf.TensorSpec([vocab_size]))
    return -tf.math.log(-tf.math.log(draws))


def _flat(values: tf.Tensor) -> tf.Tensor:
    shape = _shape(values)
    return tf.reshape(values, [shape[0] * shape[1], *shape[2:]])


def _by_sentence(values: tf.Tensor, width: int) -> tf.Tensor:
    return tf.reshape(values, [-1, width, *_shape(values)[1:]])


def _shape(values: tf.Tensor) -> list[Any]:
    """Gives the shape, with the sizes that tracing knows as numbers."""
    found = tf.shape(values)
    return [found[axis] if size is None else size for axis, size in enumerate(values.shape)]
