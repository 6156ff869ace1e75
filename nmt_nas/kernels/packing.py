"""Packed sequences: the real positions of a batch, and no padding.

Sentences are ranked longest first. The packed rows hold step 0 of every sentence, then step 1 of
those that have one, and so on, so each step's rows are a prefix of the ranking. Three sentences
a, b and c, of lengths 2, 3 and 1, are packed as

    b0 a0 c0 | b1 a1 | b2
"""

import tensorflow as tf

from nmt_nas.kernels.gradients import take_rows
from nmt_nas.kernels.nests import any_batch_size


class Packing:
    """The packed layout of one batch, and the conversions to and from it.

    Attributes:
      lengths: [batch], each at least 1.
      batch_sizes: [time], the number of sentences that reach each step.
      num_steps: the size of a padded tensor's time axis.
      counts: [rows], whether each row counts towards a loss. None means that all do.
    """

    counts: tf.Tensor | None = None

    def __init__(self, lengths: tf.Tensor) -> None:
        self.lengths = lengths
        self._sentence_of_rank = tf.argsort(lengths, direction="DESCENDING", stable=True)
        self._rank_of_sentence = tf.math.invert_permutation(self._sentence_of_rank)

        ranked_lengths = tf.gather(lengths, self._sentence_of_rank)
        is_active = tf.transpose(tf.sequence_mask(ranked_lengths))  # [time, batch]
        self.batch_sizes = tf.reduce_sum(tf.cast(is_active, tf.int32), axis=1)
        self._first_row_of_time = tf.cumsum(self.batch_sizes, exclusive=True)
        self._num_ending = self.batch_sizes - tf.pad(self.batch_sizes[1:], [[0, 1]])  # [time]
        self.num_steps = tf.size(self.batch_sizes)

        places = tf.cast(tf.where(is_active), tf.int32)  # [rows, 2]
        self._time_of_row, self._rank_of_row = tf.unstack(places, num=2, axis=1)
        self._sentence_of_row = tf.gather(self._sentence_of_rank, self._rank_of_row)

    def pack(self, padded: tf.Tensor) -> tf.Tensor:
        """Drops the padding: [batch, time, ...] to [rows, ...]."""
        return tf.gather_nd(padded, tf.stack([self._sentence_of_row, self._time_of_row], axis=1))

    def unpack(self, packed: tf.Tensor) -> tf.Tensor:
        """Pads with zeros: [rows, width] to [batch, longest length, width]."""
        return self._scatter(packed, self._sentence_of_row)

    def unpack_ranked(self, packed: tf.Tensor) -> tf.Tensor:
        """Pads as `unpack` does, but puts the longest sentence first."""
        return self._scatter(packed, self._rank_of_row)

    def ranked(self, per_sentence: tf.Tensor) -> tf.Tensor:
        """Reorders [batch, ...] so that the longest sentence is first."""
        return take_rows(per_sentence, self._sentence_of_rank)

    def reverse(self, packed: tf.Tensor) -> tf.Tensor:
        """Reverses each sentence in time: [rows, width] to [rows, width]."""
        mirrored_time = tf.gather(self.lengths, self._sentence_of_row) - 1 - self._time_of_row
        rows = tf.gather(self._first_row_of_time, mirrored_time) + self._rank_of_row
        return take_rows(packed, rows)

    def last(self, packed: tf.Tensor) -> tf.Tensor:
        """Picks each sentence's last step: [rows, width] to [batch, width]."""
        rows = tf.gather(self._first_row_of_time, self.lengths - 1) + self._rank_of_sentence
        return take_rows(packed, rows)

    # The next five are for the loops of `scan`.

    def step_of(self, packed: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        """Picks the rows of one time step."""
        start = self._first_row_of_time[time]
        return packed[start : start + self.batch_sizes[time]]

    def reaching(self, per_sentence: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        """Keeps, of ranked sentences, those that reach a step."""
        return per_sentence[: self.batch_sizes[time]]

    def state_at(self, state: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        """Gives the state from which a step starts. Finished sentences leave the batch."""
        return self.reaching(state, time)

    def no_gradient(self, per_sentence: tf.Tensor) -> tf.Tensor:
        """Gives the gradient that comes from after the last step, when no sentence is left."""
        return tf.zeros_like(per_sentence[:0])

    def rejoined(self, grad: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        """Going backwards, a sentence joins the batch at its last step, with no gradient yet."""
        paddings = [[0, self._num_ending[time]]] + [[0, 0] for _ in grad.shape[1:]]
        return tf.ensure_shape(tf.pad(grad, paddings), any_batch_size(grad))

    def _scatter(self, packed: tf.Tensor, batch_index_of_row: tf.Tensor) -> tf.Tensor:
        shape = [tf.size(self.lengths), self.num_steps, tf.shape(packed)[1]]
        places = tf.stack([batch_index_of_row, self._time_of_row], axis=1)
        padded = tf.scatter_nd(places, packed, shape)
        return tf.ensure_shape(padded, [None, None, packed.shape[1]])
