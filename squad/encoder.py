"""QANet's encoder (Yu et al. 2018, section 2.2).

A block is some convolutions, self-attention and a feed-forward layer. All work on *rows*: a padded
batch flattened to [batch × time, width].
"""

from typing import NamedTuple

import tensorflow as tf

from nmt_nas.kernels.gradients import add, mul
from nmt_nas.layers.base import Layer
from nmt_nas.layers.dropout import Dropout
from nmt_nas.layers.masks import padding_mask
from nmt_nas.layers.sublayers import (
    Dense,
    FeedForward,
    LayerNorm,
    MultiHeadAttention,
    sinusoids,
)
from squad.config import ReaderConfig


class Layout(NamedTuple):
    """How rows [batch × time, width] make up a batch of texts."""

    batch_size: tf.Tensor
    is_real: tf.Tensor  # [rows, width]: 0 at padding.
    attention_mask: tf.Tensor  # [batch, 1, 1, time], to add to attention scores.
    positions: tf.Tensor  # [rows, width]: each row's positional encoding.

    @staticmethod
    def of(lengths: tf.Tensor, longest: tf.Tensor, width: int) -> "Layout":
        """Lays out texts of `lengths` [batch], padded to `longest`."""
        batch_size = tf.size(lengths)
        is_real = tf.reshape(tf.sequence_mask(lengths, longest, tf.float32), [-1, 1])
        positions = tf.tile(sinusoids(tf.range(longest), width), [batch_size, 1])
        attention_mask = padding_mask(lengths, longest)
        return Layout(batch_size, tf.tile(is_real, [1, width]), attention_mask, positions)


class _Convolution(Layer):
    """A depthwise separable convolution over `size` neighbouring tokens, and a relu."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.add_random("depthwise", [size, width])
        self._pointwise = self.add_part("pointwise", Dense(width, width))

    def call(self, rows: tf.Tensor, layout: Layout) -> tf.Tensor:
        width = rows.shape[1]
        rows = mul(rows, layout.is_real)  # Padding must not reach a text's last tokens.
        images = tf.reshape(rows, [layout.batch_size, 1, -1, width])
        kernel = tf.reshape(self.read("depthwise"), [1, -1, width, 1])
        mixed = tf.nn.depthwise_conv2d(images, kernel, [1, 1, 1, 1], "SAME")
        return tf.nn.relu(self._pointwise(tf.reshape(mixed, [-1, width])))


class _SelfAttention(MultiHeadAttention):
    """Each text attends to itself."""

    def call(self, rows: tf.Tensor, layout: Layout) -> tf.Tensor:  # type: ignore[override]
        memory = self.project_keys_and_values(rows, layout.batch_size)
        return super().call(rows, memory, layout.attention_mask)


class _FeedForward(FeedForward):
    """It needs no layout, but takes one as the other layers of a block do."""

    def call(self, rows: tf.Tensor, layout: Layout) -> tf.Tensor:  # type: ignore[override]
        return super().call(rows)


class Encoder(Layer):
    """A stack of blocks. Each begins by adding the positions; a layer is x + f(layernorm(x))."""

    def __init__(self, config: ReaderConfig, blocks: int, convs: int, kernel_size: int) -> None:
        super().__init__()
        width = config.num_units
        layers: list[Layer] = []
        for _ in range(blocks):
            layers += [_Convolution(width, kernel_size) for _ in range(convs)]
            layers += [_SelfAttention(width, config.num_heads), _FeedForward(width, width)]
        self._block_size = convs + 2
        self._layer_drop = config.layer_drop
        self._layers = [self.add_part(f"layer_{n}", layer) for n, layer in enumerate(layers)]
        self._norms = [self.add_part(f"norm_{n}", LayerNorm(width)) for n in range(len(layers))]

    def encode(self, rows: tf.Tensor, layout: Layout, dropout: Dropout) -> tf.Tensor:
        """Applies every block to [rows, width]."""
        for index, (norm, layer) in enumerate(zip(self._norms, self._layers, strict=True)):
            if index % self._block_size == 0:
                rows = add(rows, layout.positions)
            change = dropout(layer(norm(rows), layout))
            # Stochastic depth (Huang et al. 2016): higher layers are skipped more often.
            skip_rate = self._layer_drop * (index + 1) / len(self._layers)
            rows = add(rows, dropout.all_or_nothing(change, skip_rate))
        return rows
