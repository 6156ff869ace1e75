"""The inside of multi-head attention: the heads' layout, and their dot-product attention."""

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient


def split_heads(rows: tf.Tensor, batch_size: tf.Tensor, heads: int, depth: int) -> tf.Tensor:
    """Reshapes [batch × time, heads × depth] to [batch, heads, time, depth]."""
    if heads == 1:  # One head needs no transposition.
        return tf.reshape(rows, [batch_size, 1, -1, depth])
    return tf.transpose(tf.reshape(rows, [batch_size, -1, heads, depth]), [0, 2, 1, 3])


def join_heads(values: tf.Tensor, heads: int, depth: int) -> tf.Tensor:
    """Reshapes [batch, heads, time, depth] to [batch × time, heads × depth]."""
    if heads > 1:
        values = tf.transpose(values, [0, 2, 1, 3])
    return tf.reshape(values, [-1, heads * depth])


def dot_product_attention(
    queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, mask: tf.Tensor | None
) -> tf.Tensor:
    """Computes softmax(queries·keysᵀ + mask)·values, each [batch, heads, time, depth].

    The gradient makes fewer passes over [batch, heads, queries, keys] than TensorFlow's.
    """
    # What the forward pass keeps for the backward pass.
    alignments: tf.Tensor = None  # [batch, heads, queries, keys]
    contexts: tf.Tensor = None  # [batch, heads, queries, depth]

    def forward() -> list[tf.Tensor]:
        nonlocal alignments, contexts
        scores = tf.matmul(queries, keys, transpose_b=True)
        if mask is not None:
            scores += mask
        alignments = tf.nn.softmax(scores)
        contexts = tf.matmul(alignments, values)
        return [tf.identity(contexts)]

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        # A softmax's gradient needs Σ alignments * their gradient, which equals this smaller sum.
        weighted_mean = tf.reduce_sum(grad * contexts, -1, keepdims=True)
        alignments_grad = tf.matmul(grad, values, transpose_b=True)
        scores_grad = (alignments_grad - weighted_mean) * alignments
        queries_grad = tf.matmul(scores_grad, keys)
        keys_grad = tf.matmul(scores_grad, queries, transpose_a=True)
        values_grad = tf.matmul(alignments, grad, transpose_a=True)
        return [queries_grad, keys_grad, values_grad]

    return with_gradient(forward, [queries, keys, values], backward)[0]
