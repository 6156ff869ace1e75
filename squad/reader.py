"""The reading model of paper 1, section 2.3, after QANet (Yu et al. 2018, section 2.2).

One encoder reads the context and the question. Each context position then attends to the question,
with a stack program as the score. A second encoder runs three times over the result, and its
outputs point at the answer's first and last token. *Rows* are a padded batch flattened to
[batch × time, width].
"""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from nmt_nas.kernels.gradients import mul
from nmt_nas.kernels.products import dense
from nmt_nas.layers.attention import align
from nmt_nas.layers.base import Layer
from nmt_nas.layers.dropout import Dropout
from nmt_nas.layers.masks import MASKED_SCORE
from nmt_nas.layers.stack_program import ProgramScorer
from nmt_nas.layers.sublayers import Dense, LayerNorm
from nmt_nas.spaces.stack import Program
from nmt_nas.training.gradients import Loss
from nmt_nas.training.initializers import initialize
from squad import features
from squad.config import ReaderConfig
from squad.encoder import Encoder, Layout
from squad.tokens import UNKNOWN_BUCKETS, Column


class Text(NamedTuple):
    """A batch of contexts, or of questions."""

    tokens: tf.Tensor  # [batch, time, columns], with anything as padding.
    lengths: tf.Tensor  # [batch], each at least 1.

    @property
    def is_real(self) -> tf.Tensor:
        """1 at a token and 0 at padding: [batch, time]."""
        return tf.sequence_mask(self.lengths, tf.shape(self.tokens)[1], tf.float32)


class Batch(NamedTuple):
    """Training examples: the fields of two `Text`s, and the answers."""

    context: tf.Tensor
    context_length: tf.Tensor
    question: tf.Tensor
    question_length: tf.Tensor
    span: tf.Tensor  # [batch, 2]: the answer's first and last token.


_TOKENS = tf.TensorSpec([None, None, len(Column)], tf.int32)
_LENGTHS = tf.TensorSpec([None], tf.int32)
BATCH_SPEC = Batch(_TOKENS, _LENGTHS, _TOKENS, _LENGTHS, tf.TensorSpec([None, 2], tf.int32))


class _Encoded(NamedTuple):
    """A text after the embedding encoder."""

    rows: tf.Tensor
    layout: Layout
    features: list[tf.Tensor]  # Those of `squad.features` that went in, as rows.


class Reader(Layer):
    """The model, on frozen word vectors [words, width]."""

    def __init__(self, config: ReaderConfig, vectors: np.ndarray) -> None:
        super().__init__()
        self.config = config
        width = config.num_units
        feature_width = 0
        if config.word_shape:
            feature_width += features.SHAPE_WIDTH
        if config.word_match:
            feature_width += features.MATCH_WIDTH

        self.vectors = tf.Variable(_with_unknown_words(vectors), trainable=False)
        if config.trainable_words:  # The last row is that of all other words.
            self.add_constant("words", [config.trainable_words + 1, width], 0.0)
        self._embed = self.add_part("embedding", Dense(vectors.shape[1], width))
        if feature_width:
            self.add_random("features", [feature_width, width])

        encoder = Encoder(config, 1, config.embedding_convs, config.embedding_kernel)
        self._embedding_encoder = self.add_part("embedding_encoder", encoder)
        self._encoded_norm = self.add_part("encoded_norm", LayerNorm(width))

        program = Program.parse(config.attention_program)
        self.scorer = self.add_part("attention", ProgramScorer(width, program))
        self._join = self.add_part("join", Dense(3 * width + feature_width, width))

        encoder = Encoder(config, config.model_blocks, config.model_convs, config.model_kernel)
        self._model_encoder = self.add_part("model_encoder", encoder)
        self.add_constant("start", [2 * width, 1], 0.0)
        self.add_constant("end", [2 * width, 1], 0.0)

    def initialize(self, seed: int) -> None:
        """Draws each matrix from (seed, its name), so what two models share starts out equal."""
        initialize(self.random_weights(), seed)

    def logits(
        self, context: Text, question: Text, seed: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Scores each token as the answer's start and as its end: [batch, context] each.

        With a `seed`, dropout is on.
        """
        dropout = Dropout(self.config.dropout, seed)
        c, layout, context_features = self._encode(context, question, dropout)
        q = self._encode(question, context, dropout).rows

        # Context-to-query attention: a is the mix of the question that each c attends to.
        alignments, keys = self._attend(c, context, q, question)
        a = tf.reshape(tf.matmul(alignments, keys), [-1, self.config.num_units])
        attended = dropout(tf.concat([c, a, mul(c, a)], 1))
        rows = self._join(tf.concat([attended, *context_features], 1))

        m0 = self._model_encoder.encode(rows, layout, dropout)
        m1 = self._model_encoder.encode(m0, layout, dropout)
        m2 = self._model_encoder.encode(m1, layout, dropout)

        def point(name: str, rows: tf.Tensor) -> tf.Tensor:
            kernel = self.read(name) / math.sqrt(self.config.model_blocks)
            logits = tf.reshape(dense(rows, kernel), [layout.batch_size, -1])
            return tf.where(context.is_real > 0, logits, MASKED_SCORE)

        start_logits = point("start", tf.concat([m0, m1], 1))
        end_logits = point("end", tf.concat([m0, m2], 1))
        return start_logits, end_logits

    def loss(self, batch: Batch, seed: tf.Tensor | None = None) -> Loss:
        """Sums the cross-entropy of the answers' starts and ends. With a `seed`, dropout is on."""
        counts = tf.minimum(batch.context_length, 1)  # 0 for a filler of the padded path.
        context = Text(batch.context, tf.maximum(batch.context_length, 1))
        question = Text(batch.question, tf.maximum(batch.question_length, 1))
        logits = tf.stack(self.logits(context, question, seed), 1)  # [batch, 2, context]
        entropies = tf.nn.sparse_softmax_cross_entropy_with_logits(batch.span, logits)
        batch_size = tf.reduce_sum(counts)
        words = tf.reduce_sum(batch.context_length + batch.question_length)
        return Loss(
            total=tf.reduce_sum(entropies * tf.cast(counts, tf.float32)[:, None]),
            divisor=batch_size,
            predictions=2 * batch_size,
            words=words,
        )

    def alignments(self, context: Text, question: Text) -> tf.Tensor:
        """Computes the attention weights [batch, context, question]."""
        c = self._encode(context, question, Dropout()).rows
        q = self._encode(question, context, Dropout()).rows
        alignments, _ = self._attend(c, context, q, question)
        return alignments

    def _attend(
        self, c: tf.Tensor, context: Text, q: tf.Tensor, question: Text
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the alignments [batch, context, question] and the keys [batch, question, width].

        The context's rows `c` are the queries, and the question's rows `q` are the keys.
        """
        width = self.config.num_units
        queries = tf.reshape(c, [tf.size(context.lengths), -1, width])
        keys = tf.reshape(q, [tf.size(context.lengths), -1, width])
        scale = width**-0.25  # Makes `mul` the usual scaled dot product.
        scores = self.scorer(keys * scale, question.lengths, queries * scale, context.lengths)
        return align(scores, question.is_real[:, None] > 0), keys

    def _encode(self, text: Text, other: Text, dropout: Dropout) -> _Encoded:
        """Embeds and encodes `text`. Only the word-match features read the `other` text."""
        config = self.config
        ids = tf.reshape(text.tokens[..., Column.ID], [-1])
        vectors = dropout.at_rate(config.word_dropout, tf.gather(self.vectors, ids))
        rows = self._embed(vectors)
        if config.trainable_words:
            rows += tf.gather(self.named["words"], tf.minimum(ids, config.trainable_words))
        feature_rows = self._features(text, other)
        if feature_rows:
            rows += dense(tf.concat(feature_rows, 1), self.read("features"))

        layout = Layout.of(text.lengths, tf.shape(text.tokens)[1], config.num_units)
        rows = self._embedding_encoder.encode(rows, layout, dropout)
        return _Encoded(self._encoded_norm(rows), layout, feature_rows)

    def _features(self, text: Text, other: Text) -> list[tf.Tensor]:
        """Computes the features that the settings ask for, as rows."""
        found = []
        if self.config.word_shape:
            found.append(features.shapes(text.tokens))
        if self.config.word_match:
            found.append(features.matches(text.tokens, text.is_real, other.tokens, other.is_real))
        return [tf.reshape(values, [-1, values.shape[2]]) for values in found]


def _with_unknown_words(vectors: np.ndarray) -> np.ndarray:
    """Scales the vectors to a deviation of 1, and appends those of unknown words.

    An unknown word gets a fixed random vector, so that it can still be matched with itself.
    """
    unknown = np.random.RandomState(0).normal(size=(UNKNOWN_BUCKETS, vectors.shape[1]))
    deviation = vectors.std() or 1
    return np.concatenate([vectors / deviation, unknown], dtype=np.float32)
