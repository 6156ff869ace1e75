"""The reader of paper 1, section 2.3."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from nmt_nas.kernels.gradients import mul
from nmt_nas.kernels.products import dense
from nmt_nas.layers.attention import align
from nmt_nas.layers.base import Layer
from nmt_nas.layers.dropout import Dropout
from nmt_nas.layers.stack_program import ProgramScorer
from nmt_nas.layers.sublayers import HIDDEN, Dense, LayerNorm
from nmt_nas.spaces.stack import Program
from nmt_nas.training.gradients import Loss
from nmt_nas.training.initializers import initialize
from squad import features
from squad.config import ReaderConfig
from squad.encoder import Encoder, Layout
from squad.tokens import UNKNOWN_BUCKETS, Column


class Text(NamedTuple):
    tokens: tf.Tensor  # [batch, time, columns], with anything as padding.
    lengths: tf.Tensor  # [batch], each at least 1.

    @property
    def is_real(self) -> tf.Tensor:
        return tf.sequence_mask(self.lengths, tf.shape(self.tokens)[1], tf.float32)


class Batch(NamedTuple):
    context: tf.Tensor
    context_length: tf.Tensor
    question: tf.Tensor
    question_length: tf.Tensor
    span: tf.Tensor  # [batch, 2]: the answer's first and last token.


_TOKENS, _LENGTHS = (
    tf.TensorSpec(shape, tf.int32) for shape in ([None, None, len(Column)], [None])
)
BATCH_SPEC = Batch(_TOKENS, _LENGTHS, _TOKENS, _LENGTHS, tf.TensorSpec([None, 2], tf.int32))


class Reader(Layer):
    def __init__(self, config: ReaderConfig, vectors: np.ndarray) -> None:
        super().__init__()
        self.config, width = config, config.num_units
        # An unknown word gets a fixed random vector, so that it can still be matched with itself.
        unknown = np.random.RandomState(0).normal(size=(UNKNOWN_BUCKETS, vectors.shape[1]))
        table = np.concatenate([vectors / (vectors.std() or 1), unknown], dtype=np.float32)
        self.vectors = tf.Variable(table, trainable=False)
        if config.trainable_words:  # The last row is that of all other words.
            self.add_constant("words", [config.trainable_words + 1, width], 0.0)
        self._embed = self.add_part("embedding", Dense(vectors.shape[1], width))
        feature_width = config.word_shape * features.SHAPE_WIDTH
        feature_width += config.word_match * features.MATCH_WIDTH
        if feature_width:
            self.add_random("features", [feature_width, width])
        self._embedding_encoder = self.add_part(
            "embedding_encoder", Encoder(config, 1, config.embedding_convs, config.embedding_kernel)
        )
        self._encoded_norm = self.add_part("encoded_norm", LayerNorm(width))
        program = Program.parse(config.attention_program)
        self.scorer = self.add_part("attention", ProgramScorer(width, program))
        self._join = self.add_part("join", Dense(3 * width + feature_width, width))
        self._model_encoder = self.add_part(
            "model_encoder",
            Encoder(config, config.model_blocks, config.model_convs, config.model_kernel),
        )
        for name in ("start", "end"):
            self.add_constant(name, [2 * width, 1], 0.0)

    def initialize(self, seed: int) -> None:
        initialize(self.random_weights(), seed)

    def logits(
        self, context: Text, question: Text, seed: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Of the answer's start and end, [batch, context] each. With a `seed`, dropout is on."""
        config, width = self.config, self.config.num_units
        dropout = Dropout(config.dropout, seed)
        c, layout, context_features = self._encode(context, question, dropout)
        q, _, _ = self._encode(question, context, dropout)
        a = tf.reshape(tf.matmul(*self._attend(c, context, q, question)), [-1, width])

        rows = self._join(
            tf.concat([dropout(tf.concat([c, a, mul(c, a)], 1)), *context_features], 1)
        )
        x1 = self._model_encoder.encode(rows, layout, dropout)
        x2 = self._model_encoder.encode(x1, layout, dropout)
        x3 = self._model_encoder.encode(x2, layout, dropout)

        def point(name: str, later: tf.Tensor) -> tf.Tensor:
            logits = dense(
                tf.concat([x1, later], 1), self.read(name) / math.sqrt(config.model_blocks)
            )
            logits = tf.reshape(logits, [layout.batch_size, -1])
            return tf.where(context.is_real > 0, logits, HIDDEN)

        return point("start", x2), point("end", x3)

    def loss(self, batch: Batch, seed: tf.Tensor | None = None) -> Loss:
        logits = self.logits(Text(*batch[:2]), Text(*batch[2:4]), seed)
        entropies = tf.nn.sparse_softmax_cross_entropy_with_logits(batch.span, tf.stack(logits, 1))
        size = tf.size(batch.context_length)
        words = tf.reduce_sum(batch.context_length + batch.question_length)
        return Loss(tf.reduce_sum(entropies), size, 2 * size, words)

    def alignments(self, context: Text, question: Text) -> tf.Tensor:
        """The attention weights [batch, context, question]."""
        c, _, _ = self._encode(context, question, Dropout())
        q, _, _ = self._encode(question, context, Dropout())
        return self._attend(c, context, q, question)[0]

    def _attend(
        self, c: tf.Tensor, context: Text, q: tf.Tensor, question: Text
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The weights and the keys. A context position is a query, and the question's are keys."""
        width = self.config.num_units
        queries, keys = (tf.reshape(rows, [tf.size(context.lengths), -1, width]) for rows in (c, q))
        scale = width**-0.25  # Makes `mul` the usual scaled dot product.
        scores = self.scorer(keys * scale, question.lengths, queries * scale, context.lengths)
        return align(scores, question.is_real[:, None] > 0), keys

    def _encode(
        self, text: Text, other: Text, dropout: Dropout
    ) -> tuple[tf.Tensor, Layout, list[tf.Tensor]]:
        """The shared embedding encoder's rows, their layout, and the features that went in."""
        config, ids = self.config, tf.reshape(text.tokens[..., Column.ID], [-1])
        rows = self._embed(dropout.at_rate(config.word_dropout, tf.gather(self.vectors, ids)))
        if config.trainable_words:
            rows += tf.gather(self.named["words"], tf.minimum(ids, config.trainable_words))
        extras = [features.shapes(text.tokens)] if config.word_shape else []
        if config.word_match:
            extras.append(features.matches(text.tokens, text.is_real, other.tokens, other.is_real))
        extras = [tf.reshape(extra, [-1, extra.shape[2]]) for extra in extras]
        if extras:
            rows += dense(tf.concat(extras, 1), self.read("features"))
        layout = Layout.of(text.lengths, tf.shape(text.tokens)[1], config.num_units)
        encoded = self._embedding_encoder.encode(rows, layout, dropout)
        return self._encoded_norm(encoded), layout, extras
