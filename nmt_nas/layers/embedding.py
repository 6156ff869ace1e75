"""Embedding tables. Their gradients stay sparse, one row for each position looked up."""

import numpy as np
import tensorflow as tf

from nmt_nas.layers.base import Layer


class Embedding(Layer):
    """A trainable vector for every id: ids [...] to [..., width]."""

    def __init__(self, vocab_size: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.table = self.add_random("table", [vocab_size, width])

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.table, ids)


class PretrainedEmbedding(Layer):
    """Frozen `vectors` [vocabulary, width], except that the first `num_trainable` ids learn."""

    def __init__(self, vectors: np.ndarray, num_trainable: int) -> None:
        super().__init__()
        self.width = vectors.shape[1]
        self._num_trainable = num_trainable
        self.table = self.add_random("table", [num_trainable, self.width])
        self._frozen = tf.Variable(vectors, dtype=tf.float32, trainable=False)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        learned = tf.gather(self.table, tf.minimum(ids, self._num_trainable - 1))
        is_learned = tf.expand_dims(ids < self._num_trainable, -1)
        frozen = tf.gather(self._frozen, ids)
        return tf.where(is_learned, learned, frozen)
