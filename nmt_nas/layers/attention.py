"""The tutorial's attention scores (Luong et al. 2015; Bahdanau et al. 2015)."""

import abc
import math
from typing import NamedTuple

import tensorflow as tf

from nmt_nas.layers.base import Layer
from nmt_nas.layers.scan import Matrix, Nest


class Scorer(Layer, abc.ABC):
    """A similarity of queries and keys, in two parts, so that the keys' part is computed once."""

    @abc.abstractmethod
    def prepare(self, keys: tf.Tensor) -> tuple[Nest, Nest]:
        """From keys [batch, source, units]: the weights, and each sentence's prepared keys."""

    @abc.abstractmethod
    def score(self, weights: Nest, prepared: Nest, queries: tf.Tensor) -> tf.Tensor:
        """From queries [batch, queries, units]: what broadcasts to [batch, queries, source]."""

    def call(self, keys: tf.Tensor, queries: tf.Tensor) -> tf.Tensor:
        """Scores [batch, queries, source]."""
        shape = [tf.shape(keys)[0], tf.shape(queries)[1], tf.shape(keys)[1]]
        return tf.broadcast_to(self.score(*self.prepare(keys), queries), shape)


class LuongScorer(Scorer):
    """q·k, times a learned g if `scaled`."""

    def __init__(self, scaled: bool) -> None:
        super().__init__()
        self._scaled = scaled
        if scaled:
            self.add_constant("attention_g", [], 1.0)

    def prepare(self, keys: tf.Tensor) -> tuple[Nest, Nest]:
        if self._scaled:
            keys = keys * self.read("attention_g")
        return (), Matrix(tf.linalg.matrix_transpose(keys))

    def score(self, weights: Nest, prepared: Nest, queries: tf.Tensor) -> tf.Tensor:
        return prepared(queries)


class BahdanauScorer(Scorer):
    """v·tanh(k + q·W); if `normed`, (g v / |v|)·tanh(k + q·W + b)."""

    def __init__(self, units: int, normed: bool) -> None:
        super().__init__()
        self._normed = normed
        self.add_random("query_layer/kernel", [units, units])
        self.add_random("attention_v", [units])
        if normed:
            self.add_constant("attention_g", [], math.sqrt(1 / units))
            self.add_constant("attention_b", [units], 0.0)

    def prepare(self, keys: tf.Tensor) -> tuple[Nest, Nest]:
        v = self.read("attention_v")
        if self._normed:
            v = self.read("attention_g") * v / tf.norm(v)
            keys = tf.nn.bias_add(keys, self.read("attention_b"))
        return (Matrix(self.read("query_layer/kernel")), v[:, None]), keys[:, None]

    def score(self, weights: Nest, prepared: Nest, queries: tf.Tensor) -> tf.Tensor:
        query_layer, v = weights
        hidden = tf.tanh(prepared + tf.expand_dims(project(queries, query_layer), 2))
        return tf.squeeze(project(hidden, v), -1)


def project(values: tf.Tensor, matrix: Matrix | tf.Tensor) -> tf.Tensor:
    """[..., in]·[in, out], as one product of two matrices."""
    matrix = matrix if isinstance(matrix, Matrix) else Matrix(matrix)
    input_width, output_width = matrix.value.shape
    product = matrix(tf.reshape(values, [-1, input_width]))
    return tf.reshape(product, [*tf.unstack(tf.shape(values))[:-1], output_width])


class Memory(NamedTuple):
    """What the decoder attends to. Every tensor's first axis is the sentence."""

    values: Matrix  # [batch, source, width]
    prepared_keys: Nest
    is_real: tf.Tensor  # [batch, 1, source]: false at padding.


def attend(
    scorer: Scorer, weights: Nest, memory: Memory, queries: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Contexts [rows, width] and alignments [rows, source] for queries [rows, units].

    Each sentence has the same number of consecutive rows: one, or its beam.
    """
    batch_size, _, source_length = tf.unstack(tf.shape(memory.is_real))
    queries = tf.reshape(queries, [batch_size, -1, queries.shape[-1]])
    scores = scorer.score(weights, memory.prepared_keys, queries)
    is_real = tf.broadcast_to(memory.is_real, [batch_size, tf.shape(queries)[1], source_length])
    alignments = tf.nn.softmax(tf.where(is_real, scores, -math.inf))
    contexts = memory.values(alignments)
    width = memory.values.value.shape[-1]
    return tf.reshape(contexts, [-1, width]), tf.reshape(alignments, [-1, source_length])
