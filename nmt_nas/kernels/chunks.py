"""Pairwise scores, a few sentences at a time, so that their values stay in the cache.

Nothing of size [batch, queries, source, units] is ever held: the backward loop computes each
chunk's values again.
"""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient

CHUNK_VALUES = 2**18
Score = Callable[[Mapping[str, tf.Tensor], tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]


def score_in_chunks(
    score: Score,
    weights: Mapping[str, tf.Tensor],
    keys: tf.Tensor,
    key_lengths: tf.Tensor,
    queries: tf.Tensor,
    query_lengths: tf.Tensor,
) -> tf.Tensor:
    """`score(weights, keys, key_lengths, queries)`, with each chunk cut to its own lengths."""
    batch_size, num_keys, num_queries = tf.shape(keys)[0], tf.shape(keys)[1], tf.shape(queries)[1]
    size = tf.maximum(1, CHUNK_VALUES // keys.shape[2] // (num_keys * num_queries))
    num_chunks = (batch_size + size - 1) // size

    def chunk(index: tf.Tensor) -> tuple[slice, tf.Tensor, tf.Tensor, tf.Tensor]:
        rows = slice(index * size, (index + 1) * size)
        own_keys = keys[rows, : tf.reduce_max(key_lengths[rows])]
        return (
            rows,
            own_keys,
            key_lengths[rows],
            queries[rows, : tf.reduce_max(query_lengths[rows])],
        )

    def loop(body: Callable[..., Any], totals: Any, shapes: list[list[Any]]) -> Any:
        """Runs `totals, parts = body(index, totals)`, and joins the parts, padded to `shapes`."""

        def iteration(index: tf.Tensor, totals: Any, arrays: Any) -> Any:
            totals, parts = body(index, totals)
            padded = map(_pad_to, parts, shapes)
            return (
                index + 1,
                totals,
                [a.write(index, p) for a, p in zip(arrays, padded, strict=True)],
            )

        arrays = [tf.TensorArray(tf.float32, num_chunks, infer_shape=False) for _ in shapes]
        _, totals, arrays = tf.while_loop(
            lambda index, *_: index < num_chunks,
            iteration,
            (0, totals, arrays),
            parallel_iterations=1,
        )
        pairs = zip(arrays, shapes, strict=True)
        return totals, [tf.reshape(array.concat(), [batch_size, *shape]) for array, shape in pairs]

    def forward() -> list[tf.Tensor]:
        def body(index: tf.Tensor, nothing: Any) -> Any:
            return nothing, [score(weights, *chunk(index)[1:])]

        return list(loop(body, [], [[num_queries, num_keys]])[1])

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        def body(index: tf.Tensor, totals: list[tf.Tensor]) -> Any:
            rows, own_keys, lengths, own_queries = chunk(index)
            own = {name: tf.identity(value) for name, value in weights.items()}
            sources = [own_keys, own_queries, *own.values()]
            with tf.GradientTape() as tape:
                tape.watch(sources)
                scores = score(own, own_keys, lengths, own_queries)
            upstream = grad[rows, : tf.shape(own_queries)[1], : tf.shape(own_keys)[1]]
            grads = tape.gradient(scores, sources, upstream, unconnected_gradients="zero")
            sums = zip(totals, grads[2:], strict=True)
            return [tf.ensure_shape(total + new, total.shape) for total, new in sums], grads[:2]

        shapes = [[num_keys, keys.shape[2]], [num_queries, queries.shape[2]]]
        totals, sides = loop(body, [tf.zeros_like(value) for value in weights.values()], shapes)
        return [*sides, *totals]

    return with_gradient(forward, [keys, queries, *weights.values()], backward)[0]


def _pad_to(values: tf.Tensor, shape: list[Any]) -> tf.Tensor:
    found = tf.shape(values)
    return tf.pad(values, [[0, 0], [0, shape[0] - found[1]], [0, shape[1] - found[2]]])
