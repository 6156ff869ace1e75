"""The Transformer that a genome describes (paper 2, section 2).

Apart from the order and sizes of its layers, it is that of Vaswani et al. 2017, whose sections are
cited below: post-norm, with sinusoidal positions, and an output layer tied to the embedding.
*Rows* are a padded batch flattened to [batch × time, width].
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from nmt_nas.kernels.cross_entropy import total_cross_entropy
from nmt_nas.kernels.gradients import add, take_rows
from nmt_nas.layers.base import Layer
from nmt_nas.layers.dropout import Dropout
from nmt_nas.layers.masks import causal_mask, padding_mask
from nmt_nas.layers.sublayers import (
    FeedForward,
    KeysAndValues,
    LayerNorm,
    MultiHeadAttention,
    sinusoids,
)
from nmt_nas.text.batches import Batch
from nmt_nas.training.gradients import Loss
from nmt_nas.training.initializers import initialize
from nmt_nas.translation.model import Stepper
from transga.genome import CROSS, FFN, MASKED, Blocks, Genome, layers_of
from transga.model_config import TransformerConfig

# Takes an attention layer's index, that layer and its input rows, and returns its output.
Attend = Callable[[int, MultiHeadAttention, tf.Tensor], tf.Tensor]
ByLayer = dict[int, KeysAndValues]  # By the index of a decoder layer.

_TARGET_TABLE = "embedding"
_LAST_KERNELS = ("output/kernel", "outer/kernel")  # Of an attention and a feed-forward layer.


class Stack(Layer):
    """The encoder's or the decoder's layers, each as layernorm(x + dropout(f(x))) (section 3.1)."""

    def __init__(self, blocks: Blocks, width: int) -> None:
        super().__init__()
        self.kinds: list[str] = []
        self.parts: list[Any] = []
        self._norms: list[LayerNorm] = []
        for index, (kind, gene) in enumerate(layers_of(blocks)):
            layer: Layer
            if kind == FFN:
                layer = FeedForward(width, inner_width=gene)
            else:
                layer = MultiHeadAttention(width, heads=gene)
            self.kinds.append(kind)
            self.parts.append(self.add_part(f"layer_{index}", layer))
            self._norms.append(self.add_part(f"norm_{index}", LayerNorm(width)))

    def run(self, rows: tf.Tensor, attend: Attend, dropout: Dropout) -> tf.Tensor:
        """Applies every layer to `rows`. `attend` decides what an attention layer looks at."""
        for index, (kind, layer) in enumerate(zip(self.kinds, self.parts, strict=True)):
            change = layer(rows) if kind == FFN else attend(index, layer, rows)
            rows = self._norms[index](add(rows, dropout(change)))
        return rows

    def of_kind(self, wanted: str) -> dict[int, Any]:
        """Returns the layers of one kind, by their index."""
        return {index: self.parts[index] for index, kind in enumerate(self.kinds) if kind == wanted}


class Transformer(Layer):
    """A translation model for vocabularies of `source_size` and `target_size` tokens."""

    def __init__(self, config: TransformerConfig, source_size: int, target_size: int) -> None:
        super().__init__()
        self.config = config
        width = config.num_units
        self._source_table = _TARGET_TABLE
        if not config.share_vocab:
            self._source_table = "source_embedding"
            self.add_random(self._source_table, [source_size, width])
        self.add_random(_TARGET_TABLE, [target_size, width])

        genome = Genome.parse(config.genome)
        self.encoder = self.add_part("encoder", Stack(genome.encoder, width))
        self.decoder = self.add_part("decoder", Stack(genome.decoder, width))

    def initialize(self, seed: int) -> None:
        """Draws each matrix from (seed, its name), so what two models share starts out equal."""
        for name, variable in self.random_weights().items():
            if name in (self._source_table, _TARGET_TABLE):
                # An embedding has a variance of 1 once it is multiplied by √width.
                initialize({name: variable}, seed, "uniform", (3 / self.config.num_units) ** 0.5)
            elif name.endswith(_LAST_KERNELS):
                # Branches that start small let a deep post-norm stack learn after a short warm-up.
                initialize({name: variable}, seed, gain=0.5)
            else:
                initialize({name: variable}, seed)

    def loss(self, batch: Batch, seed: tf.Tensor | None = None) -> Loss:
        """Sums the cross-entropy. With a `seed`, dropout and label smoothing are on."""
        batch = _trimmed(batch)
        rows = self._teacher_force(batch, Dropout(self.config.dropout, seed))

        is_real = tf.reshape(tf.sequence_mask(batch.target_length), [-1])
        real_rows = tf.where(is_real)[:, 0]
        labels = tf.gather(tf.reshape(batch.target_output, [-1]), real_rows)
        smoothing = 0.0 if seed is None else self.config.label_smoothing
        kernel = tf.transpose(self.read(_TARGET_TABLE))
        total = total_cross_entropy(take_rows(rows, real_rows), kernel, labels, smoothing)

        num_labels = tf.size(labels)
        return Loss(
            total=total,
            divisor=num_labels,
            predictions=num_labels,
            words=num_labels + tf.reduce_sum(batch.source_length),
        )

    def call(self, batch: Batch) -> tf.Tensor:
        """Computes teacher-forced logits [batch, target, vocabulary]."""
        rows = self._teacher_force(batch, Dropout())
        logits = tf.matmul(rows, self.read(_TARGET_TABLE), transpose_b=True)
        batch_size, longest = tf.unstack(tf.shape(batch.target_input))
        return tf.reshape(logits, [batch_size, longest, -1])

    def alignments(self, batch: Batch) -> tf.Tensor:
        """Computes teacher-forced attention weights [batch, target, source].

        They are the mean over the heads of the top layer that attends to the source.
        """
        of_each_layer: list[tf.Tensor] = []
        self._teacher_force(batch, Dropout(), of_each_layer)
        return tf.reduce_mean(of_each_layer[-1], axis=1)

    def stepper(self, source: tf.Tensor, lengths: tf.Tensor) -> Stepper:
        """Encodes ids [batch, source], for a search that decodes one token at a time.

        A hypothesis's state is a cache for each masked layer: the keys and values of its tokens so
        far. The source's keys and values are the memory, which a sentence's hypotheses share.
        """
        batch_size = tf.size(lengths)
        output_kernel = tf.transpose(self.read(_TARGET_TABLE))
        encoded, source_mask = self._encode(source, lengths, Dropout())
        of_source = {
            index: layer.project_keys_and_values(encoded, batch_size)
            for index, layer in self.decoder.of_kind(CROSS).items()
        }

        def advance(step: tf.Tensor, tokens: tf.Tensor, caches: ByLayer, memory: Any) -> Any:
            of_source, source_mask = memory
            new_caches: ByLayer = {}

            def attend(index: int, layer: MultiHeadAttention, rows: tf.Tensor) -> tf.Tensor:
                if self.decoder.kinds[index] == CROSS:
                    return layer(rows, of_source[index], source_mask)
                newest = layer.project_keys_and_values(rows, tf.size(tokens))
                new_caches[index] = KeysAndValues(
                    tf.concat([caches[index].keys, newest.keys], axis=2),
                    tf.concat([caches[index].values, newest.values], axis=2),
                )
                return layer(rows, new_caches[index], None)  # No later token exists to mask.

            rows = self._embed(_TARGET_TABLE, tokens[:, None], step[None])
            rows = self.decoder.run(rows, attend, Dropout())
            logits = tf.matmul(rows, output_kernel)
            return logits, None, new_caches

        return Stepper(self._empty_caches(batch_size), (of_source, source_mask), advance)

    def _empty_caches(self, batch_size: tf.Tensor) -> ByLayer:
        # This 0 is computed, so that tracing does not fix the size of an axis that will grow.
        no_steps = tf.minimum(batch_size, 0)
        caches = {}
        for index, layer in self.decoder.of_kind(MASKED).items():
            empty = tf.zeros([batch_size, layer.heads, no_steps, layer.depth])
            caches[index] = KeysAndValues(empty, empty)
        return caches

    def _embed(self, table: str, ids: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        """Turns ids [batch, time] at positions [time] into rows (sections 3.4 and 3.5)."""
        width = self.config.num_units
        rows = take_rows(self.read(table), tf.reshape(ids, [-1])) * width**0.5
        return add(rows, tf.tile(sinusoids(positions, width), [tf.shape(ids)[0], 1]))

    def _encode(
        self, source: tf.Tensor, lengths: tf.Tensor, dropout: Dropout
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the encoder's top rows, and the mask of the source's padding."""
        batch_size, longest = tf.unstack(tf.shape(source))
        source_mask = padding_mask(lengths, longest)

        def attend(index: int, layer: MultiHeadAttention, rows: tf.Tensor) -> tf.Tensor:
            return layer(rows, layer.project_keys_and_values(rows, batch_size), source_mask)

        embedded = dropout(self._embed(self._source_table, source, tf.range(longest)))
        return self.encoder.run(embedded, attend, dropout), source_mask

    def _teacher_force(
        self, batch: Batch, dropout: Dropout, alignments: list[tf.Tensor] | None = None
    ) -> tf.Tensor:
        """Returns the decoder's top rows. Each cross layer appends its weights to `alignments`."""
        encoded, source_mask = self._encode(batch.source, batch.source_length, dropout)
        batch_size, longest = tf.unstack(tf.shape(batch.target_input))
        positions = tf.range(longest)
        # The target's padding comes after its real tokens, so this masks that too.
        target_mask = causal_mask(positions)

        def attend(index: int, layer: MultiHeadAttention, rows: tf.Tensor) -> tf.Tensor:
            if self.decoder.kinds[index] == MASKED:
                return layer(rows, layer.project_keys_and_values(rows, batch_size), target_mask)
            of_source = layer.project_keys_and_values(encoded, batch_size)
            if alignments is not None:
                alignments.append(layer.alignments(rows, of_source, source_mask))
            return layer(rows, of_source, source_mask)

        embedded = dropout(self._embed(_TARGET_TABLE, batch.target_input, positions))
        return self.decoder.run(embedded, attend, dropout)


def _trimmed(batch: Batch) -> Batch:
    """Drops the columns that are all padding, as a part of a larger batch may have."""
    longest_source = tf.reduce_max(batch.source_length)
    longest_target = tf.reduce_max(batch.target_length)
    return batch._replace(
        source=batch.source[:, :longest_source],
        target_input=batch.target_input[:, :longest_target],
        target_output=batch.target_output[:, :longest_target],
    )
