"""The parts of self-attention models (Vaswani et al. 2017), on rows [batch × time, width].

Each has a hand-written gradient where TensorFlow's own would make more passes over the rows.
"""

import numpy as np
import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient
from nmt_nas.kernels.products import dense
from nmt_nas.layers.base import Layer

HIDDEN = -1e9  # Added to the score of a position that may not be seen.
_EPSILON = 1e-5


def sinusoids(positions: tf.Tensor, width: int) -> tf.Tensor:
    """[positions, width]: sines, then cosines, with wavelengths from 2π to 10,000 × 2π."""
    rates = np.geomspace(1, 1e-4, -(-width // 2)).astype(np.float32)
    angles = tf.cast(positions, tf.float32)[:, None] * rates
    return tf.concat([tf.sin(angles), tf.cos(angles)], axis=1)[:, :width]


def hide_padding(lengths: tf.Tensor, longest: tf.Tensor) -> tf.Tensor:
    """[batch, 1, 1, longest], to add to attention scores."""
    return tf.where(tf.sequence_mask(lengths, longest), 0.0, HIDDEN)[:, None, None]


class Dense(Layer):
    def __init__(self, input_width: int, output_width: int) -> None:
        super().__init__()
        self.add_random("kernel", [input_width, output_width])
        self.add_constant("bias", [output_width], 0.0)

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(dense(rows, self.read("kernel")), self.read("bias"))


class LayerNorm(Layer):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.add_constant("gamma", [width], 1.0)
        self.add_constant("beta", [width], 0.0)

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        gamma, beta, share = self.read("gamma"), self.read("beta"), 1 / rows.shape[1]
        standard = scale = None

        def forward() -> list[tf.Tensor]:
            nonlocal standard, scale
            centred = rows - tf.reduce_sum(rows, 1, keepdims=True) * share
            variance = tf.reduce_sum(tf.square(centred), 1, keepdims=True) * share
            scale = tf.math.rsqrt(variance + _EPSILON)
            standard = centred * scale
            return [tf.nn.bias_add(standard * gamma, beta)]

        def backward(grad: tf.Tensor) -> list[tf.Tensor]:
            along, column = grad * standard, gamma[:, None] * share
            inner = grad * gamma - tf.matmul(grad, column) - standard * tf.matmul(along, column)
            return [inner * scale, _column_sums(along), _column_sums(grad)]

        return with_gradient(forward, [rows, gamma, beta], backward)[0]


def _column_sums(rows: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.BiasAddGrad(out_backprop=rows)


class FeedForward(Layer):
    def __init__(self, width: int, inner_width: int) -> None:
        super().__init__()
        self.inner = self.add_part("inner", Dense(width, inner_width))
        self.outer = self.add_part("outer", Dense(inner_width, width))

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        return self.outer(tf.nn.relu(self.inner(rows)))


class MultiHeadAttention(Layer):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.depth = heads, width // heads
        self.query, self.key, self.value, self.output_layer = (
            self.add_part(name, Dense(width, width)) for name in ("query", "key", "value", "output")
        )

    def remember(self, rows: tf.Tensor, batch_size: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Keys and values, [batch, heads, time, depth] each."""
        keys, values = (self._split(layer(rows), batch_size) for layer in (self.key, self.value))
        return keys, values

    def call(
        self, rows: tf.Tensor, memory: tuple[tf.Tensor, tf.Tensor], hidden: tf.Tensor | None
    ) -> tf.Tensor:
        """`memory` is from `remember`. `hidden` broadcasts to [batch, heads, queries, keys]."""
        mixed = _attend(self._queries(rows, memory[0]), *memory, hidden)
        mixed = tf.transpose(mixed, [0, 2, 1, 3]) if self.heads > 1 else mixed
        return self.output_layer(tf.reshape(mixed, [-1, self.heads * self.depth]))

    def alignments(self, rows: tf.Tensor, keys: tf.Tensor, hidden: tf.Tensor) -> tf.Tensor:
        """The weights [batch, heads, queries, keys] that `call` mixes values with."""
        return tf.nn.softmax(tf.matmul(self._queries(rows, keys), keys, transpose_b=True) + hidden)

    def _queries(self, rows: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        return self._split(self.query(rows) * self.depth**-0.5, tf.shape(keys)[0])

    def _split(self, rows: tf.Tensor, batch_size: tf.Tensor) -> tf.Tensor:
        if self.heads == 1:
            return tf.reshape(rows, [batch_size, 1, -1, self.depth])
        return tf.transpose(
            tf.reshape(rows, [batch_size, -1, self.heads, self.depth]), [0, 2, 1, 3]
        )


def _attend(
    queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, hidden: tf.Tensor | None
) -> tf.Tensor:
    """softmax(queries·keysᵀ + hidden)·values."""
    weights = mixed = None

    def forward() -> list[tf.Tensor]:
        nonlocal weights, mixed
        scores = tf.matmul(queries, keys, transpose_b=True)
        weights = tf.nn.softmax(scores if hidden is None else scores + hidden)
        mixed = tf.matmul(weights, values)
        return [tf.identity(mixed)]

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        mean = tf.reduce_sum(grad * mixed, -1, keepdims=True)
        for_scores = (tf.matmul(grad, values, transpose_b=True) - mean) * weights
        return [
            tf.matmul(for_scores, keys),
            tf.matmul(for_scores, queries, transpose_a=True),
            tf.matmul(weights, grad, transpose_a=True),
        ]

    return with_gradient(forward, [queries, keys, values], backward)[0]
