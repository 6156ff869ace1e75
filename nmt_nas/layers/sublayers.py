"""The parts of self-attention models (Vaswani et al. 2017).

They all work on *rows*: a padded batch flattened to [batch × time, width].
"""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from nmt_nas.kernels.heads import dot_product_attention, join_heads, split_heads
from nmt_nas.kernels.layer_norm import layer_norm
from nmt_nas.kernels.products import dense
from nmt_nas.kernels.rms_norm import unit_rms
from nmt_nas.layers.base import Layer


def sinusoids(positions: tf.Tensor, width: int) -> tf.Tensor:
    """Encodes positions [time] as [time, width] (section 3.5).

    The sines come first and then the cosines, with wavelengths from 2π to 10,000 × 2π.
    """
    frequencies = np.geomspace(1, 1e-4, math.ceil(width / 2)).astype(np.float32)
    angles = tf.cast(positions, tf.float32)[:, None] * frequencies
    return tf.concat([tf.sin(angles), tf.cos(angles)], axis=1)[:, :width]


class Dense(Layer):
    """The affine map x·W + b."""

    def __init__(self, input_width: int, output_width: int) -> None:
        super().__init__()
        self.add_random("kernel", [input_width, output_width])
        self.add_constant("bias", [output_width], 0.0)

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(dense(rows, self.read("kernel")), self.read("bias"))


class LayerNorm(Layer):
    """Layer normalisation (Ba et al. 2016): gamma * (x - mean(x)) / deviation(x) + beta."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.add_constant("gamma", [width], 1.0)
        self.add_constant("beta", [width], 0.0)

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        return layer_norm(rows, self.read("gamma"), self.read("beta"), epsilon=1e-5)


class RmsNorm(Layer):
    """RMS normalisation (Zhang and Sennrich 2019): x / √mean(x²), times a gamma if `has_gain`."""

    def __init__(self, width: int, has_gain: bool) -> None:
        super().__init__()
        self._has_gain = has_gain
        if has_gain:
            self.add_constant("gamma", [width], 1.0)

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        rows = unit_rms(rows)
        return rows * self.read("gamma") if self._has_gain else rows


class FeedForward(Layer):
    """The position-wise network relu(x·W_1 + b_1)·W_2 + b_2 (section 3.3)."""

    def __init__(self, width: int, inner_width: int) -> None:
        super().__init__()
        self.inner = self.add_part("inner", Dense(width, inner_width))
        self.outer = self.add_part("outer", Dense(inner_width, width))

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        return self.outer(tf.nn.relu(self.inner(rows)))


class KeysAndValues(NamedTuple):
    """What multi-head attention attends to. Each is [batch, heads, time, depth]."""

    keys: tf.Tensor
    values: tf.Tensor


class MultiHeadAttention(Layer):
    """Multi-head attention (section 3.2), with heads of `depth` = width / heads units each.

    Each head computes softmax(Q·Kᵀ / √depth + mask)·V, and a last projection joins the heads.
    K and V are projected by a call of their own, so that a decoder can keep them between steps.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.depth = width // heads
        self.query = self.add_part("query", Dense(width, width))
        self.key = self.add_part("key", Dense(width, width))
        self.value = self.add_part("value", Dense(width, width))
        self.output_layer = self.add_part("output", Dense(width, width))

    def project_keys_and_values(self, rows: tf.Tensor, batch_size: tf.Tensor) -> KeysAndValues:
        """Computes K and V of the rows that are attended to."""
        keys = split_heads(self.key(rows), batch_size, self.heads, self.depth)
        values = split_heads(self.value(rows), batch_size, self.heads, self.depth)
        return KeysAndValues(keys, values)

    def call(self, rows: tf.Tensor, memory: KeysAndValues, mask: tf.Tensor | None) -> tf.Tensor:
        """Attends from `rows` to `memory`. `mask` broadcasts to [batch, heads, queries, keys]."""
        queries = self._scaled_queries(rows, memory)
        contexts = dot_product_attention(queries, memory.keys, memory.values, mask)
        return self.output_layer(join_heads(contexts, self.heads, self.depth))

    def alignments(self, rows: tf.Tensor, memory: KeysAndValues, mask: tf.Tensor) -> tf.Tensor:
        """Computes the weights that `call` gives the values: [batch, heads, queries, keys]."""
        queries = self._scaled_queries(rows, memory)
        return tf.nn.softmax(tf.matmul(queries, memory.keys, transpose_b=True) + mask)

    def _scaled_queries(self, rows: tf.Tensor, memory: KeysAndValues) -> tf.Tensor:
        """Computes Q / √depth. All the hypotheses of a beam are queries of the one sentence."""
        queries = self.query(rows) * self.depth**-0.5
        batch_size = tf.shape(memory.keys)[0]
        return split_heads(queries, batch_size, self.heads, self.depth)
