"""The block model: embeddings, two stacks of sublayers, and a tied output layer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from nmt_nas.kernels.cross_entropy import padded_cross_entropy, total_cross_entropy
from nmt_nas.kernels.gradients import add, take_rows
from nmt_nas.kernels.nests import Nest
from nmt_nas.kernels.padded_layouts import sentence_layout
from nmt_nas.kernels.padding import is_padded
from nmt_nas.kernels.products import dense
from nmt_nas.kernels.token_rows import TokenRows
from nmt_nas.layers.base import Layer
from nmt_nas.layers.dropout import Dropout
from nmt_nas.layers.positions import RotaryPositions
from nmt_nas.layers.shortlist import draw_probabilities, padded_shortlist, shortlisted
from nmt_nas.layers.sublayers import sinusoids
from nmt_nas.models.blocks.architecture import Architecture
from nmt_nas.models.blocks.config import BlockConfig
from nmt_nas.models.blocks.stack import Stack
from nmt_nas.models.blocks.sublayer import Pass, Place, Source
from nmt_nas.text.batches import Batch
from nmt_nas.training.gradients import Loss
from nmt_nas.training.initializers import initialize
from nmt_nas.translation.model import Stepper

_TARGET_TABLE = "embedding"
_LAST_KERNELS = ("output/kernel", "outer/kernel")  # Those that end a branch.
# Branches that start small let a deep stack learn after a short warm-up.
_LAST_KERNEL_GAIN = 0.5
_FEW_SENTENCES = 2  # An export adds a blank one to each request.


class BlockModel(Layer):
    """A translation model for vocabularies of `source_size` and `target_size` tokens.

    --num_sampled_softmax draws tokens by their `target_counts` in the training text.
    """

    def __init__(
        self,
        config: BlockConfig,
        source_size: int,
        target_size: int,
        target_counts: np.ndarray | None = None,
    ) -> None:
        super().__init__()
        self.config = config
        self._target_counts = np.zeros(target_size) if target_counts is None else target_counts
        self._source_table = _TARGET_TABLE
        if not config.share_vocab:
            self._source_table = "source_embedding"
            self.add_random(self._source_table, [source_size, config.num_units])
        self.add_random(_TARGET_TABLE, [target_size, config.num_units])

        architecture = Architecture.of(config)
        encoder = Stack(architecture.encoder, Place(config, is_decoder=False))
        decoder = Stack(architecture.decoder, Place(config, is_decoder=True))
        self.encoder = self.add_part("encoder", encoder)
        self.decoder = self.add_part("decoder", decoder)

    def initialize(self, seed: int) -> None:
        """Draws each matrix from (seed, its name), so what two models share starts out equal."""
        for name, variable in self.random_weights().items():
            if name in (self._source_table, _TARGET_TABLE):
                # An embedding has a variance of 1 once it is multiplied by √width.
                initialize({name: variable}, seed, "uniform", (3 / self.config.num_units) ** 0.5)
            else:
                gain = _LAST_KERNEL_GAIN if name.endswith(_LAST_KERNELS) else 1.0
                initialize({name: variable}, seed, gain=gain)

    def loss(self, batch: Batch, seed: tf.Tensor | None = None) -> Loss:
        """Sums the cross-entropy. With a `seed`, dropout, smoothing and sampling are on."""
        rows, layout = self._teacher_force(batch, Dropout(self.config.dropout, seed))
        total = self._total_loss(rows, layout.pack(batch.target_output), layout.counts, seed)
        num_labels = tf.reduce_sum(batch.target_length)
        return Loss(
            total=total,
            divisor=num_labels,
            predictions=num_labels,
            words=num_labels + tf.reduce_sum(batch.source_length),
        )

    def call(self, batch: Batch) -> tf.Tensor:
        """Computes teacher-forced logits [batch, target, vocabulary], zero at padding."""
        rows, layout = self._teacher_force(batch, Dropout())
        logits = tf.matmul(rows, self.read(_TARGET_TABLE), transpose_b=True)
        return layout.unpack(logits, tf.shape(batch.target_input)[1])

    def alignments(self, batch: Batch) -> tf.Tensor:
        """Computes teacher-forced attention weights [batch, target, source].

        They are the mean over the heads of the top sublayer that attends to the source.
        """
        of_each_sublayer: list[tf.Tensor] = []
        self._teacher_force(batch, Dropout(), of_each_sublayer)
        weights = tf.reduce_mean(of_each_sublayer[-1], axis=1)
        return weights[:, : tf.shape(batch.target_input)[1], : tf.shape(batch.source)[1]]

    def stepper(self, source: tf.Tensor, lengths: tf.Tensor) -> Stepper:
        """Encodes ids [batch, source], for a search that decodes one token at a time."""
        logits_of = _output_layer(self.read(_TARGET_TABLE), tf.size(lengths))
        encoded = self._encode(source, lengths, Dropout())
        branches = self.decoder.branches
        first_caches = [branch.first_cache(tf.size(lengths)) for branch in branches]
        memories = [branch.memory(encoded) for branch in branches]

        def advance(step: tf.Tensor, tokens: tf.Tensor, caches: Nest, memories: Nest) -> Any:
            positions = tf.fill(tf.shape(tokens), step)
            rows = self._embed(_TARGET_TABLE, tokens, positions)
            rows, caches = self.decoder.step(rows, caches, memories, self._rotary(positions))
            return logits_of(rows), None, caches

        return Stepper(first_caches, memories, advance)

    def _total_loss(
        self, rows: tf.Tensor, labels: tf.Tensor, counts: tf.Tensor | None, seed: tf.Tensor | None
    ) -> tf.Tensor:
        """`counts` is given on the padded path, where a shortlist is a mask and saves no work."""
        config = self.config
        table = self.read(_TARGET_TABLE)
        smoothing = 0.0 if seed is None else config.label_smoothing
        lottery = None
        if seed is not None and 0 < config.num_sampled_softmax < table.shape[0]:
            chances = draw_probabilities(self._target_counts, config.num_sampled_softmax)
            lottery = (chances, tf.random.stateless_uniform(chances.shape, seed))
        if counts is not None:
            is_listed, corrections = (
                padded_shortlist(labels, counts, *lottery) if lottery else (None, 0.0)
            )
            logits = dense(rows, tf.transpose(table)) + corrections
            return padded_cross_entropy(logits, labels, counts, smoothing, is_listed)
        if lottery:
            return total_cross_entropy(*shortlisted(rows, table, labels, *lottery), smoothing)
        return total_cross_entropy(rows, tf.transpose(table), labels, smoothing)

    def _embed(self, table: str, ids: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        """Turns ids [rows] at positions [rows] into rows (Vaswani et al., sections 3.4 and 3.5)."""
        width = self.config.num_units
        rows = take_rows(self.read(table), ids) * (self.config.embedding_scale * width**0.5)
        if self.config.positions != "sinusoidal":
            return rows
        if is_padded():
            return add(rows, sinusoids(positions, width))
        of_each_position = sinusoids(tf.range(tf.reduce_max(positions) + 1), width)
        return add(rows, tf.gather(of_each_position, positions))

    def _rotary(self, positions: tf.Tensor) -> RotaryPositions | None:
        return RotaryPositions(positions) if self.config.positions == "rotary" else None

    def _encode(self, source: tf.Tensor, lengths: tf.Tensor, dropout: Dropout) -> Source:
        layout = sentence_layout(source, lengths)
        rows = self._embed(self._source_table, layout.pack(source), layout.positions)
        rows = dropout.whole_rows(rows, self.config.token_dropout)
        context = Pass(layout, self._rotary(layout.positions))
        return Source(self.encoder.full_pass(rows, context, dropout), layout)

    def _teacher_force(
        self, batch: Batch, dropout: Dropout, alignments: list[tf.Tensor] | None = None
    ) -> tuple[tf.Tensor, TokenRows]:
        """Gives the decoder's top rows, and their layout."""
        source = self._encode(batch.source, batch.source_length, dropout)
        layout = sentence_layout(batch.target_input, batch.target_length)
        rows = self._embed(_TARGET_TABLE, layout.pack(batch.target_input), layout.positions)
        rows = dropout.whole_rows(rows, self.config.token_dropout)
        context = Pass(layout, self._rotary(layout.positions), source, alignments)
        return self.decoder.full_pass(rows, context, dropout), layout


def _output_layer(table: tf.Tensor, sentences: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
    """Gives the function from one step's rows to logits.

    A batch is multiplied faster by a transposed copy of the table. For one sentence, making the
    copy takes longer than all of its products.
    """
    are_few = sentences <= _FEW_SENTENCES
    kernel = tf.cond(are_few, lambda: table, lambda: tf.transpose(table))

    def logits_of(rows: tf.Tensor) -> tf.Tensor:
        logits = tf.cond(
            are_few,
            lambda: tf.matmul(rows, kernel, transpose_b=True),
            lambda: tf.matmul(rows, kernel),
        )
        return tf.ensure_shape(logits, [None, table.shape[0]])

    return logits_of
