"""Pairwise scores, a few sentences at a time, so that their values stay in the cache.

Nothing of size [batch, queries, source, units] is ever held: the backward loop computes each
chunk's values again.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient

# A chunk takes as many sentences as keep [sentences, queries, source, units] within this size.
CHUNK_VALUES = 2**18

# Takes the weights, the keys, their lengths and the queries, and returns the scores.
Score = Callable[[Mapping[str, tf.Tensor], tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]
# Takes a chunk's index and the running totals, and returns new totals and the chunk's results.
_Body = Callable[[tf.Tensor, list[tf.Tensor]], tuple[list[tf.Tensor], list[tf.Tensor]]]


class _Chunk(NamedTuple):
    """Some consecutive sentences, cut to the longest among them."""

    sentences: slice
    keys: tf.Tensor
    key_lengths: tf.Tensor
    queries: tf.Tensor


def score_in_chunks(
    score: Score,
    weights: Mapping[str, tf.Tensor],
    keys: tf.Tensor,
    key_lengths: tf.Tensor,
    queries: tf.Tensor,
    query_lengths: tf.Tensor,
) -> tf.Tensor:
    """Computes `score(weights, keys, key_lengths, queries)` chunk by chunk.

    Keys are [batch, source, units] and queries [batch, queries, units]. The result is
    [batch, queries, source], and is arbitrary at padding.
    """
    batch_size = tf.shape(keys)[0]
    num_keys = tf.shape(keys)[1]
    num_queries = tf.shape(queries)[1]
    chunk_size = tf.maximum(1, CHUNK_VALUES // keys.shape[2] // (num_keys * num_queries))
    num_chunks = (batch_size + chunk_size - 1) // chunk_size

    def chunk_at(index: tf.Tensor) -> _Chunk:
        sentences = slice(index * chunk_size, (index + 1) * chunk_size)
        return _Chunk(
            sentences,
            keys[sentences, : tf.reduce_max(key_lengths[sentences])],
            key_lengths[sentences],
            queries[sentences, : tf.reduce_max(query_lengths[sentences])],
        )

    def forward() -> list[tf.Tensor]:
        def body(index: tf.Tensor, no_totals: list[tf.Tensor]) -> Any:
            chunk = chunk_at(index)
            return no_totals, [score(weights, chunk.keys, chunk.key_lengths, chunk.queries)]

        _, scores = _for_each_chunk(body, num_chunks, batch_size, [], [[num_queries, num_keys]])
        return scores

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        def body(index: tf.Tensor, totals: list[tf.Tensor]) -> Any:
            chunk = chunk_at(index)
            # The copies belong to the loop's own graph, where the tape watches them.
            own_weights = {name: tf.identity(value) for name, value in weights.items()}
            sources = [chunk.keys, chunk.queries, *own_weights.values()]
            with tf.GradientTape() as tape:
                tape.watch(sources)
                scores = score(own_weights, chunk.keys, chunk.key_lengths, chunk.queries)
            scores_grad = grad[
                chunk.sentences, : tf.shape(chunk.queries)[1], : tf.shape(chunk.keys)[1]
            ]
            keys_grad, queries_grad, *weight_grads = tape.gradient(
                scores, sources, scores_grad, unconnected_gradients="zero"
            )
            totals = [
                tf.ensure_shape(total + weight_grad, total.shape)
                for total, weight_grad in zip(totals, weight_grads, strict=True)
            ]
            return totals, [keys_grad, queries_grad]

        zeros = [tf.zeros_like(value) for value in weights.values()]
        shapes = [[num_keys, keys.shape[2]], [num_queries, queries.shape[2]]]
        weight_grads, input_grads = _for_each_chunk(body, num_chunks, batch_size, zeros, shapes)
        return [*input_grads, *weight_grads]

    return with_gradient(forward, [keys, queries, *weights.values()], backward)[0]


def _for_each_chunk(
    body: _Body,
    num_chunks: tf.Tensor,
    batch_size: tf.Tensor,
    totals: list[tf.Tensor],
    shapes: list[list[Any]],
) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
    """Returns the final totals, and each result of `body` joined into [batch, *its shape]."""

    def iteration(index: tf.Tensor, totals: Any, arrays: Any) -> Any:
        totals, results = body(index, totals)
        next_index = index + 1
        arrays = [
            array.write(index, _pad_to(result, shape))
            for array, result, shape in zip(arrays, results, shapes, strict=True)
        ]
        return next_index, totals, arrays

    arrays = [tf.TensorArray(tf.float32, num_chunks, infer_shape=False) for _ in shapes]
    _, totals, arrays = tf.while_loop(
        lambda index, *_: index < num_chunks,
        iteration,
        (0, totals, arrays),
        parallel_iterations=1,
    )
    joined = [
        tf.reshape(array.concat(), [batch_size, *shape])
        for array, shape in zip(arrays, shapes, strict=True)
    ]
    return totals, joined


def _pad_to(values: tf.Tensor, shape: list[Any]) -> tf.Tensor:
    """Pads [sentences, m, n] with zeros to [sentences, *shape]."""
    found = tf.shape(values)
    return tf.pad(values, [[0, 0], [0, shape[0] - found[1]], [0, shape[1] - found[2]]])
