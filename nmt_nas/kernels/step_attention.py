"""Attention for one step of decoding, without oneDNN.

Its tensors are small, and have a new shape at every step. oneDNN would take longer to set up a
transposition, a softmax or a batch of products than Eigen takes to compute them.
"""

import tensorflow as tf

from nmt_nas.kernels.products import row_products


class BeamHeads:
    """Moves between [sentences × hypotheses, heads × depth] and the layout of attention.

    That is [sentences, heads, hypotheses, depth]: a beam's hypotheses are its sentence's queries.
    """

    def __init__(self, num_rows: tf.Tensor, sentences: tf.Tensor, heads: int, depth: int) -> None:
        self._heads = heads
        self._depth = depth
        vectors = tf.range(num_rows * heads)
        self._by_head = tf.transpose(tf.reshape(vectors, [sentences, -1, heads]), [0, 2, 1])
        self._by_row = tf.transpose(tf.reshape(vectors, [sentences, heads, -1]), [0, 2, 1])

    def split(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.reshape(rows, [-1, self._depth]), self._by_head)

    def join(self, by_head: tf.Tensor) -> tf.Tensor:
        by_row = tf.gather(tf.reshape(by_head, [-1, self._depth]), self._by_row)
        return tf.reshape(by_row, [-1, self._heads * self._depth])


def step_attention(
    queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, mask: tf.Tensor | None
) -> tf.Tensor:
    """Computes softmax(queries·keysᵀ + mask)·values, each [batch, heads, time, depth]."""
    scores = row_products(queries, keys, transpose_b=True)
    if mask is not None:
        scores += mask
    weights = tf.exp(scores - tf.reduce_max(scores, -1, keepdims=True))
    return row_products(weights / tf.reduce_sum(weights, -1, keepdims=True), values)
