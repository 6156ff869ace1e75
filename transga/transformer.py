"""The Transformer that a genome describes: post-norm, sinusoidal positions, tied embeddings."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from nmt_nas.kernels.cross_entropy import total_cross_entropy
from nmt_nas.kernels.gradients import add, take_rows
from nmt_nas.layers.base import Layer
from nmt_nas.layers.dropout import Dropout
from nmt_nas.layers.sublayers import (
    HIDDEN,
    FeedForward,
    LayerNorm,
    MultiHeadAttention,
    hide_padding,
    sinusoids,
)
from nmt_nas.text.batches import Batch
from nmt_nas.training.gradients import Loss
from nmt_nas.training.initializers import initialize
from nmt_nas.translation.model import Stepper
from transga.genome import CROSS, FFN, MASKED, Blocks, Genome, layers_of
from transga.model_config import TransformerConfig

# From a layer's index, the layer and its input rows: the attention's output.
Attend = Callable[[int, MultiHeadAttention, tf.Tensor], tf.Tensor]


class Stack(Layer):
    """One side's layers, each as layernorm(x + dropout(f(x))), on rows [batch × time, width]."""

    def __init__(self, blocks: Blocks, width: int) -> None:
        super().__init__()
        self.kinds, self.parts, self._norms = [], [], []
        for index, (kind, gene) in enumerate(layers_of(blocks)):
            layer = (FeedForward if kind == FFN else MultiHeadAttention)(width, gene)
            self.kinds.append(kind)
            self.parts.append(self.add_part(f"layer_{index}", layer))
            self._norms.append(self.add_part(f"norm_{index}", LayerNorm(width)))

    def run(self, rows: tf.Tensor, attend: Attend, dropout: Dropout) -> tf.Tensor:
        for index, (kind, layer) in enumerate(zip(self.kinds, self.parts, strict=True)):
            change = layer(rows) if kind == FFN else attend(index, layer, rows)
            rows = self._norms[index](add(rows, dropout(change)))
        return rows

    def of_kind(self, wanted: str) -> dict[int, Any]:
        return {i: self.parts[i] for i, kind in enumerate(self.kinds) if kind == wanted}


class Transformer(Layer):
    def __init__(self, config: TransformerConfig, source_size: int, target_size: int) -> None:
        super().__init__()
        self.config, width, genome = config, config.num_units, Genome.parse(config.genome)
        self._tables = ("embedding" if config.share_vocab else "source_embedding", "embedding")
        for name, size in dict(zip(self._tables, (source_size, target_size), strict=True)).items():
            self.add_random(name, [size, width])
        self.encoder = self.add_part("encoder", Stack(genome.encoder, width))
        self.decoder = self.add_part("decoder", Stack(genome.decoder, width))

    def initialize(self, seed: int) -> None:
        weights = self.random_weights()
        tables = {name: weights.pop(name) for name in set(self._tables)}
        initialize(tables, seed, "uniform", (3 / self.config.num_units) ** 0.5)
        # Branches that start small let a deep post-norm stack learn after a short warm-up.
        last = {
            n: weights.pop(n)
            for n in list(weights)
            if n.endswith(("output/kernel", "outer/kernel"))
        }
        initialize(last, seed, gain=0.5)
        initialize(weights, seed)

    def loss(self, batch: Batch, seed: tf.Tensor | None = None) -> Loss:
        """The summed cross-entropy. With a `seed`, dropout and label smoothing are on."""
        batch = _trimmed(batch)
        rows = self._teacher_force(batch, Dropout(self.config.dropout, seed))
        real = tf.where(tf.reshape(tf.sequence_mask(batch.target_length), [-1]))[:, 0]
        labels = tf.gather(tf.reshape(batch.target_output, [-1]), real)
        smoothing = 0.0 if seed is None else self.config.label_smoothing
        kernel = tf.transpose(self.read("embedding"))
        total = total_cross_entropy(take_rows(rows, real), kernel, labels, smoothing)
        count = tf.size(labels)
        return Loss(total, count, count, count + tf.reduce_sum(batch.source_length))

    def call(self, batch: Batch) -> tf.Tensor:
        """Teacher-forced logits [batch, target, vocabulary]."""
        rows = self._teacher_force(batch, Dropout())
        logits = tf.matmul(rows, self.read("embedding"), transpose_b=True)
        return tf.reshape(logits, [*tf.unstack(tf.shape(batch.target_input)), -1])

    def alignments(self, batch: Batch) -> tf.Tensor:
        """Teacher-forced weights [batch, target, source]: the top cross MHA's mean over heads."""
        found: list[tf.Tensor] = []
        self._teacher_force(batch, Dropout(), found)
        return tf.reduce_mean(found[-1], axis=1)

    def stepper(self, source: tf.Tensor, lengths: tf.Tensor) -> Stepper:
        """Each masked layer caches its keys and values; a beam shares those of the source."""
        batch_size, kernel = tf.size(lengths), tf.transpose(self.read("embedding"))
        encoded, hidden = self._encode(source, lengths, Dropout())
        crossing = self.decoder.of_kind(CROSS).items()
        memory = {index: layer.remember(encoded, batch_size) for index, layer in crossing}
        # The number of steps is hidden from tracing, since it grows.
        no_steps = tf.minimum(batch_size, 0)
        caches = {
            index: (tf.zeros([batch_size, layer.heads, no_steps, layer.depth]),) * 2
            for index, layer in self.decoder.of_kind(MASKED).items()
        }

        def advance(step: tf.Tensor, tokens: tf.Tensor, caches: Any, shared: Any) -> Any:
            (memory, hidden), caches = shared, dict(caches)

            def attend(index: int, layer: MultiHeadAttention, rows: tf.Tensor) -> tf.Tensor:
                if index in memory:
                    return layer(rows, memory[index], hidden)
                pairs = zip(caches[index], layer.remember(rows, tf.size(tokens)), strict=True)
                caches[index] = tuple(tf.concat(pair, 2) for pair in pairs)
                return layer(rows, caches[index], None)

            rows = self._embed(1, tokens[:, None], step[None])
            return tf.matmul(self.decoder.run(rows, attend, Dropout()), kernel), None, caches

        return Stepper(caches, (memory, hidden), advance)

    def _embed(self, side: int, ids: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        width = self.config.num_units
        rows = take_rows(self.read(self._tables[side]), tf.reshape(ids, [-1])) * width**0.5
        return add(rows, tf.tile(sinusoids(positions, width), [tf.shape(ids)[0], 1]))

    def _encode(
        self, source: tf.Tensor, lengths: tf.Tensor, dropout: Dropout
    ) -> tuple[tf.Tensor, tf.Tensor]:
        batch_size, longest = tf.unstack(tf.shape(source))
        hidden = hide_padding(lengths, longest)

        def attend(index: int, layer: MultiHeadAttention, rows: tf.Tensor) -> tf.Tensor:
            return layer(rows, layer.remember(rows, batch_size), hidden)

        embedded = dropout(self._embed(0, source, tf.range(longest)))
        return self.encoder.run(embedded, attend, dropout), hidden

    def _teacher_force(
        self, batch: Batch, dropout: Dropout, alignments: list[tf.Tensor] | None = None
    ) -> tf.Tensor:
        encoded, hidden = self._encode(batch.source, batch.source_length, dropout)
        batch_size, longest = tf.unstack(tf.shape(batch.target_input))
        positions = tf.range(longest)
        later = tf.where(positions > positions[:, None], HIDDEN, 0.0)

        def attend(index: int, layer: MultiHeadAttention, rows: tf.Tensor) -> tf.Tensor:
            if self.decoder.kinds[index] == CROSS:
                memory = layer.remember(encoded, batch_size)
                if alignments is not None:
                    alignments.append(layer.alignments(rows, memory[0], hidden))
                return layer(rows, memory, hidden)
            return layer(rows, layer.remember(rows, batch_size), later)

        embedded = dropout(self._embed(1, batch.target_input, positions))
        return self.decoder.run(embedded, attend, dropout)


def _trimmed(batch: Batch) -> Batch:
    """Without the columns that only other parts of the whole batch needed."""
    source, target = tf.reduce_max(batch.source_length), tf.reduce_max(batch.target_length)
    return batch._replace(
        source=batch.source[:, :source],
        target_input=batch.target_input[:, :target],
        target_output=batch.target_output[:, :target],
    )
