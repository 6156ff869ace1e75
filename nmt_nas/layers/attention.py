"""A recurrent decoder's attention, and the tutorial's scores for it.

For a query q, which is the decoder's output, and the key k_s and value m_s of each source position
(Luong et al. 2015, section 3.1; paper 1, section 2.2):

    alignment_s = softmax over s of score(q, k_s)
    context     = Σ alignment_s * m_s
"""

import abc
import math
from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from nmt_nas.kernels.chunks import score_in_chunks
from nmt_nas.kernels.nests import Nest
from nmt_nas.kernels.padding import is_padded
from nmt_nas.kernels.products import Matrix, project
from nmt_nas.layers.base import Layer

NamedWeights = Mapping[str, tf.Tensor]


class Scorer(Layer, abc.ABC):
    """A score of queries against keys, in two parts, so that the keys' part is computed once."""

    is_pairwise = False  # Whether it makes a vector for each pair of a query and a key.
    deviation_limit = 0.0  # For `align`; 0 sets none.

    @abc.abstractmethod
    def prepare(
        self, named: NamedWeights, keys: tf.Tensor, lengths: tf.Tensor
    ) -> tuple[Nest, Nest]:
        """Does the work that needs no query.

        Args:
          named: the scorer's weights, from `read_all`.
          keys: [batch, source, units].
          lengths: [batch].

        Returns:
          The first two arguments of `score`: the weights, which all sentences share, and the
          prepared keys, whose first axis is the sentence.
        """

    @abc.abstractmethod
    def score(self, weights: Nest, prepared: Nest, queries: tf.Tensor) -> tf.Tensor:
        """Scores queries [batch, queries, units]. It broadcasts to [batch, queries, source]."""

    def call(
        self, keys: tf.Tensor, key_lengths: tf.Tensor, queries: tf.Tensor, query_lengths: tf.Tensor
    ) -> tf.Tensor:
        """Scores many queries at once: [batch, queries, source], arbitrary at padding."""
        named = self.read_all()
        if self.is_pairwise and not is_padded():  # Chunks are sized for a CPU's cache.
            return score_in_chunks(
                self._prepare_and_score, named, keys, key_lengths, queries, query_lengths
            )
        return self._prepare_and_score(named, keys, key_lengths, queries)

    def _prepare_and_score(
        self, named: NamedWeights, keys: tf.Tensor, lengths: tf.Tensor, queries: tf.Tensor
    ) -> tf.Tensor:
        shape = [tf.shape(keys)[0], tf.shape(queries)[1], tf.shape(keys)[1]]
        weights, prepared = self.prepare(named, keys, lengths)
        return tf.broadcast_to(self.score(weights, prepared, queries), shape)


class LuongScorer(Scorer):
    """The dot product q·k (Luong et al. 2015, section 3.1), times a learned g if `scaled`."""

    def __init__(self, scaled: bool) -> None:
        super().__init__()
        self._scaled = scaled
        if scaled:
            self.add_constant("attention_g", [], 1.0)

    def prepare(
        self, named: NamedWeights, keys: tf.Tensor, lengths: tf.Tensor
    ) -> tuple[Nest, Nest]:
        if self._scaled:
            keys = keys * named["attention_g"]
        return (), Matrix(tf.linalg.matrix_transpose(keys))

    def score(self, weights: Nest, prepared: Nest, queries: tf.Tensor) -> tf.Tensor:
        times_keys = prepared
        return times_keys(queries)


class BahdanauScorer(Scorer):
    """The additive score v·tanh(k + q·W) (Bahdanau et al. 2015, appendix A.1.2).

    If `normed`, it is (g v / |v|)·tanh(k + q·W + b).
    """

    is_pairwise = True

    def __init__(self, units: int, normed: bool) -> None:
        super().__init__()
        self._normed = normed
        self.add_random("query_layer/kernel", [units, units])
        self.add_random("attention_v", [units])
        if normed:
            self.add_constant("attention_g", [], math.sqrt(1 / units))
            self.add_constant("attention_b", [units], 0.0)

    def prepare(
        self, named: NamedWeights, keys: tf.Tensor, lengths: tf.Tensor
    ) -> tuple[Nest, Nest]:
        v = named["attention_v"]
        if self._normed:
            v = named["attention_g"] * v / tf.norm(v)
            keys = tf.nn.bias_add(keys, named["attention_b"])
        weights = (Matrix(named["query_layer/kernel"]), v[:, None])
        return weights, keys[:, None]

    def score(self, weights: Nest, prepared: Nest, queries: tf.Tensor) -> tf.Tensor:
        query_kernel, v = weights
        keys = prepared  # [batch, 1, source, units]
        queries = tf.expand_dims(project(queries, query_kernel), 2)  # [batch, queries, 1, units]
        return tf.squeeze(project(tf.tanh(keys + queries), v), -1)


class Memory(NamedTuple):
    """What the decoder attends to. Every tensor's first axis is the sentence."""

    values: Matrix  # [batch, source, width]
    prepared_keys: Nest  # From `Scorer.prepare`.
    is_real: tf.Tensor  # [batch, 1, source]: false at padding.


def limit_deviation(scores: tf.Tensor, is_real: tf.Tensor, limit: float) -> tf.Tensor:
    """Shrinks each query's scores so that their standard deviation stays under `limit`.

    A score that is not bounded can grow until the softmax gives one key all the weight and passes
    no gradient. With the mean and variance of the real keys' scores, this computes

        (score - mean) / √(1 + variance / limit²)

    which leaves small scores as they are, and still lets one key stand far above the rest.
    """
    is_real = tf.broadcast_to(
        is_real, tf.broadcast_dynamic_shape(*map(tf.shape, (scores, is_real)))
    )
    count = tf.reduce_sum(tf.cast(is_real, tf.float32), -1, keepdims=True)
    mean = tf.reduce_sum(tf.where(is_real, scores, 0.0), -1, keepdims=True) / count
    centred = tf.where(is_real, scores - mean, 0.0)
    variance = tf.reduce_sum(tf.square(centred), -1, keepdims=True) / count
    return centred * tf.math.rsqrt(1 + variance / limit**2)


def align(scores: tf.Tensor, is_real: tf.Tensor, deviation_limit: float = 0.0) -> tf.Tensor:
    """Takes the softmax of scores [batch, queries, source] over the keys that are real."""
    if deviation_limit:
        scores = limit_deviation(scores, is_real, deviation_limit)
    return tf.nn.softmax(tf.where(is_real, scores, -math.inf))


def attend(
    scorer: Scorer, weights: Nest, memory: Memory, queries: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Computes one step's contexts [rows, width] and alignments [rows, source].

    Queries are [rows, units]. Each sentence has the same number of consecutive rows: one, or one
    for each hypothesis of its beam.
    """
    batch_size, _, source_length = tf.unstack(tf.shape(memory.is_real))
    queries = tf.reshape(queries, [batch_size, -1, queries.shape[-1]])
    # A score may ignore the query or the key, so it is the mask that gives the full shape.
    is_real = tf.broadcast_to(memory.is_real, [batch_size, tf.shape(queries)[1], source_length])

    scores = scorer.score(weights, memory.prepared_keys, queries)
    alignments = align(scores, is_real, scorer.deviation_limit)
    contexts = memory.values(alignments)

    width = memory.values.value.shape[-1]
    return tf.reshape(contexts, [-1, width]), tf.reshape(alignments, [-1, source_length])
