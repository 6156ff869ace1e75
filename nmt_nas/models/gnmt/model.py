"""The translation model of the tensorflow/nmt tutorial: embeddings, encoder, decoder and loss."""

import dataclasses

import numpy as np
import tensorflow as tf

from nmt_nas.kernels.cross_entropy import padded_cross_entropy, total_cross_entropy
from nmt_nas.kernels.nests import Nest
from nmt_nas.kernels.packing import Packing
from nmt_nas.kernels.padded_layouts import time_layout
from nmt_nas.layers.base import Projection
from nmt_nas.layers.cells import State
from nmt_nas.layers.dropout import Dropout
from nmt_nas.layers.embedding import Embedding, PretrainedEmbedding
from nmt_nas.layers.sampled_softmax import draw_classes, total_sampled_loss
from nmt_nas.models.gnmt import weight_names
from nmt_nas.models.gnmt.config import ModelConfig
from nmt_nas.models.gnmt.decoder import Decoder, Start
from nmt_nas.models.gnmt.encoder import Encoder
from nmt_nas.models.gnmt.teacher_forcing import Field, teacher_force
from nmt_nas.text.batches import Batch
from nmt_nas.text.vocabulary import SPECIAL_TOKENS
from nmt_nas.training.gradients import Loss
from nmt_nas.training.initializers import initialize
from nmt_nas.translation.model import Stepper


@dataclasses.dataclass(frozen=True)
class Lexicon:
    """What the model needs to know of one side's vocabulary."""

    size: int
    vectors: np.ndarray | None = None  # Pretrained: [size, width].


class Seq2Seq(tf.keras.layers.Layer):
    """A recurrent encoder and decoder. A language model has the decoder alone."""

    def __init__(self, config: ModelConfig, source: Lexicon, target: Lexicon) -> None:
        super().__init__()
        self.config = config
        self.target_embedding = _embedding(config, target)
        if config.shares_vocab:
            self.source_embedding = self.target_embedding
        else:
            self.source_embedding = _embedding(config, source)

        self.encoder: Encoder | None = None
        memory_width = 0
        if not config.language_model:
            self.encoder = Encoder(config, self.source_embedding.width)
            memory_width = self.encoder.width
        self.decoder = Decoder(config, self.target_embedding.width, memory_width)
        self.output_projection = Projection(config.num_units, target.size)

    def named_weights(self) -> dict[str, tf.Variable]:
        """Returns the trainable weights, under the names of the tutorial's checkpoints."""
        return {
            weight_names.weight_name(scope, name): variable
            for scope, layer in self._layers_by_scope().items()
            for name, variable in layer.named.items()
        }

    def initialize(self, seed: int) -> None:
        """Draws each matrix from (seed, its name), so what two models share starts out equal."""
        variables = {
            weight_names.weight_name(scope, name): variable
            for scope, layer in self._layers_by_scope().items()
            for name, variable in layer.random_weights().items()
        }
        initialize(variables, seed, self.config.init_op, self.config.init_weight)

    def start(self, source: tf.Tensor, lengths: tf.Tensor, dropout: Dropout | None = None) -> Start:
        """Encodes ids [batch, source], of at least one token each, and starts the decoder."""
        packing = time_layout(source, lengths)
        encoded = None
        states: list[State] = []
        if self.encoder:
            embedded = self.source_embedding(packing.pack(source))
            encoded, states = self.encoder.encode(embedded, packing, dropout or Dropout())
        return self.decoder.start(packing, encoded, states)

    def stepper(self, source: tf.Tensor, lengths: tf.Tensor) -> Stepper:
        """Encodes ids [batch, source], for a search that decodes one token at a time."""
        start = self.start(source, lengths)

        def advance(step: tf.Tensor, tokens: tf.Tensor, state: Nest, memory: Nest) -> Nest:
            projected = tf.matmul(self.target_embedding(tokens), start.embedding_kernel)
            output, alignment, state = self.decoder.step(projected, state, start.weights, memory)
            return self.output_projection(output), alignment, state

        return Stepper(start.state, start.memory, advance)

    def loss(self, batch: Batch, seed: tf.Tensor | None = None) -> Loss:
        """Sums the cross-entropy. With a `seed`, dropout, smoothing and sampling are on."""
        dropout = Dropout(self.config.dropout, seed)
        outputs, packing = self._teacher_force(batch, dropout, "output")
        labels = packing.pack(batch.target_output)
        kernel = self.output_projection.read("kernel")
        smoothing = 0.0 if seed is None else self.config.label_smoothing
        if seed is not None and self.config.num_sampled_softmax:
            drawn, chances = draw_classes(kernel.shape[1], self.config.num_sampled_softmax, seed)
            total = total_sampled_loss(outputs, kernel, labels, drawn, chances, packing.counts)
        elif packing.counts is not None:
            logits = self.output_projection(outputs)
            total = padded_cross_entropy(logits, labels, packing.counts, smoothing)
        else:
            total = total_cross_entropy(outputs, kernel, labels, smoothing)
        predictions = tf.reduce_sum(batch.target_length)
        return Loss(
            total=total,
            # The tutorial averages over sentences. A filler is none.
            divisor=tf.math.count_nonzero(batch.target_length, dtype=tf.int32),
            predictions=predictions,
            words=predictions + tf.reduce_sum(batch.source_length),
        )

    def call(self, batch: Batch) -> tf.Tensor:
        """Computes teacher-forced logits [batch, target, vocabulary], zero at padding."""
        outputs, packing = self._teacher_force(batch, Dropout(), "output")
        return packing.unpack(self.output_projection(outputs))

    def alignments(self, batch: Batch) -> tf.Tensor:
        """Computes teacher-forced attention weights [batch, target, source], zero at padding."""
        alignments, packing = self._teacher_force(batch, Dropout(), "alignment")
        return packing.unpack(alignments)

    def _teacher_force(
        self, batch: Batch, dropout: Dropout, field: Field
    ) -> tuple[tf.Tensor, Packing]:
        """Returns one field of the decoder's steps, [rows, ...], and the layout of those rows."""
        start = self.start(batch.source, batch.source_length, dropout)
        packing = time_layout(batch.target_input, batch.target_length)
        embedded = self.target_embedding(packing.pack(batch.target_input))
        return teacher_force(self.decoder, start, embedded, packing, dropout, field), packing

    def _layers_by_scope(self) -> weight_names.Scopes:
        scopes = weight_names.embedding_scopes(self.source_embedding, self.target_embedding)
        if self.encoder:
            scopes |= weight_names.encoder_scopes(self.encoder, self.config.unit_type)
        scopes |= weight_names.decoder_scopes(self.decoder)
        scopes[weight_names.OUTPUT_PROJECTION_SCOPE] = self.output_projection
        return scopes


def _embedding(config: ModelConfig, lexicon: Lexicon) -> Embedding | PretrainedEmbedding:
    if lexicon.vectors is None:
        return Embedding(lexicon.size, config.num_units)
    return PretrainedEmbedding(lexicon.vectors, len(SPECIAL_TOKENS))
