"""Packed sequences: the real positions of a batch and no padding.

Sentences are ranked longest first. The packed rows hold step 0 of every sentence, then step 1 of
those that have one, and so on, so each step's rows are a prefix of the ranking.
"""

import tensorflow as tf

from nmt_nas.kernels.gradients import take_rows


class Packing:
    def __init__(self, lengths: tf.Tensor) -> None:
        """`lengths` is [batch], each at least 1."""
        self.lengths = lengths
        self._order = tf.argsort(lengths, direction="DESCENDING", stable=True)
        self._rank = tf.math.invert_permutation(self._order)
        active = tf.transpose(tf.sequence_mask(tf.gather(lengths, self._order)))  # [time, batch]
        self.batch_sizes = tf.reduce_sum(tf.cast(active, tf.int32), axis=1)  # [time]
        self._starts = tf.cumsum(self.batch_sizes, exclusive=True)
        # [rows] each.
        self._times, self._ranks = tf.unstack(tf.cast(tf.where(active), tf.int32), num=2, axis=1)
        self._sentences = tf.gather(self._order, self._ranks)

    def step_rows(self, time: tf.Tensor) -> tuple[slice, tf.Tensor]:
        """The packed rows of one time step, and their number."""
        start, count = self._starts[time], self.batch_sizes[time]
        return slice(start, start + count), count

    def pack(self, padded: tf.Tensor) -> tf.Tensor:
        """[batch, time, ...] to [rows, ...]."""
        return tf.gather_nd(padded, tf.stack([self._sentences, self._times], axis=1))

    def unpack(self, packed: tf.Tensor) -> tf.Tensor:
        """[rows, width] to [batch, longest length, width], with zeros as padding."""
        return self._scatter(packed, self._sentences)

    def unpack_ranked(self, packed: tf.Tensor) -> tf.Tensor:
        """As `unpack`, with the longest sentence first."""
        return self._scatter(packed, self._ranks)

    def ranked(self, per_sentence: tf.Tensor) -> tf.Tensor:
        """[batch, ...] to the same with the longest sentence first."""
        return take_rows(per_sentence, self._order)

    def reverse(self, packed: tf.Tensor) -> tf.Tensor:
        """Each sentence from last to first."""
        mirrored = tf.gather(self.lengths, self._sentences) - 1 - self._times
        return take_rows(packed, tf.gather(self._starts, mirrored) + self._ranks)

    def last(self, packed: tf.Tensor) -> tf.Tensor:
        """[rows, width] to [batch, width]: each sentence's last step."""
        return take_rows(packed, tf.gather(self._starts, self.lengths - 1) + self._rank)

    def _scatter(self, packed: tf.Tensor, sentences: tf.Tensor) -> tf.Tensor:
        shape = [tf.size(self.lengths), tf.size(self.batch_sizes), tf.shape(packed)[1]]
        padded = tf.scatter_nd(tf.stack([sentences, self._times], axis=1), packed, shape)
        return tf.ensure_shape(padded, [None, None, packed.shape[1]])
