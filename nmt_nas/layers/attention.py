"""Attention, and the tutorial's scores (Luong et al. 2015; Bahdanau et al. 2015)."""

import abc
import math
from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from nmt_nas.kernels.chunks import score_in_chunks
from nmt_nas.kernels.products import Matrix, project
from nmt_nas.kernels.scan import Nest
from nmt_nas.layers.base import Layer

Named = Mapping[str, tf.Tensor]


class Scorer(Layer, abc.ABC):
    """A similarity of queries and keys, in two parts, so that the keys' part is computed once."""

    is_pairwise = False  # Whether it makes a vector for each pair of a query and a key.

    @abc.abstractmethod
    def prepare(self, named: Named, keys: tf.Tensor, lengths: tf.Tensor) -> tuple[Nest, Nest]:
        """From `read_all()` and keys [batch, source, units]: the weights, and the prepared keys."""

    @abc.abstractmethod
    def score(self, weights: Nest, prepared: Nest, queries: tf.Tensor) -> tf.Tensor:
        """From queries [batch, queries, units]: what broadcasts to [batch, queries, source]."""

    def call(
        self, keys: tf.Tensor, key_lengths: tf.Tensor, queries: tf.Tensor, query_lengths: tf.Tensor
    ) -> tf.Tensor:
        """Scores [batch, queries, source] of many queries at once; arbitrary at padding."""
        if self.is_pairwise:
            arguments = (self.read_all(), keys, key_lengths, queries, query_lengths)
            return score_in_chunks(self._score_all, *arguments)
        return self._score_all(self.read_all(), keys, key_lengths, queries)

    def _score_all(
        self, named: Named, keys: tf.Tensor, lengths: tf.Tensor, queries: tf.Tensor
    ) -> tf.Tensor:
        shape = [tf.shape(keys)[0], tf.shape(queries)[1], tf.shape(keys)[1]]
        return tf.broadcast_to(self.score(*self.prepare(named, keys, lengths), queries), shape)


class LuongScorer(Scorer):
    """q·k, times a learned g if `scaled`."""

    def __init__(self, scaled: bool) -> None:
        super().__init__()
        self._scaled = scaled
        if scaled:
            self.add_constant("attention_g", [], 1.0)

    def prepare(self, named: Named, keys: tf.Tensor, lengths: tf.Tensor) -> tuple[Nest, Nest]:
        if self._scaled:
            keys = keys * named["attention_g"]
        return (), Matrix(tf.linalg.matrix_transpose(keys))

    def score(self, weights: Nest, prepared: Nest, queries: tf.Tensor) -> tf.Tensor:
        return prepared(queries)


class BahdanauScorer(Scorer):
    """v·tanh(k + q·W); if `normed`, (g v / |v|)·tanh(k + q·W + b)."""

    is_pairwise = True

    def __init__(self, units: int, normed: bool) -> None:
        super().__init__()
        self._normed = normed
        self.add_random("query_layer/kernel", [units, units])
        self.add_random("attention_v", [units])
        if normed:
            self.add_constant("attention_g", [], math.sqrt(1 / units))
            self.add_constant("attention_b", [units], 0.0)

    def prepare(self, named: Named, keys: tf.Tensor, lengths: tf.Tensor) -> tuple[Nest, Nest]:
        v = named["attention_v"]
        if self._normed:
            v = named["attention_g"] * v / tf.norm(v)
            keys = tf.nn.bias_add(keys, named["attention_b"])
        return (Matrix(named["query_layer/kernel"]), v[:, None]), keys[:, None]

    def score(self, weights: Nest, prepared: Nest, queries: tf.Tensor) -> tf.Tensor:
        query_layer, v = weights
        hidden = tf.tanh(prepared + tf.expand_dims(project(queries, query_layer), 2))
        return tf.squeeze(project(hidden, v), -1)


class Memory(NamedTuple):
    """What the decoder attends to. Every tensor's first axis is the sentence."""

    values: Matrix  # [batch, source, width]
    prepared_keys: Nest
    is_real: tf.Tensor  # [batch, 1, source]: false at padding.


def align(scores: tf.Tensor, is_real: tf.Tensor) -> tf.Tensor:
    """The softmax over the real keys."""
    return tf.nn.softmax(tf.where(is_real, scores, -math.inf))


def attend(
    scorer: Scorer, weights: Nest, memory: Memory, queries: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Contexts [rows, width] and alignments [rows, source] for queries [rows, units].

    Each sentence has the same number of consecutive rows: one, or its beam.
    """
    batch_size, _, source_length = tf.unstack(tf.shape(memory.is_real))
    queries = tf.reshape(queries, [batch_size, -1, queries.shape[-1]])
    is_real = tf.broadcast_to(memory.is_real, [batch_size, tf.shape(queries)[1], source_length])
    alignments = align(scorer.score(weights, memory.prepared_keys, queries), is_real)
    contexts = memory.values(alignments)
    width = memory.values.value.shape[-1]
    return tf.reshape(contexts, [-1, width]), tf.reshape(alignments, [-1, source_length])
