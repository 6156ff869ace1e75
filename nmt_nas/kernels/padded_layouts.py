"""The layouts of the padded path (`padding.py`), with the methods of the two packed ones.

They have a row for every slot of [batch, time]. A row of padding holds finite numbers that nothing
real may read, and its gradient is zero.
"""

import functools

import tensorflow as tf

from nmt_nas.kernels import heads as head_layout
from nmt_nas.kernels.gradients import take_rows
from nmt_nas.kernels.packing import Packing
from nmt_nas.kernels.padding import is_padded
from nmt_nas.kernels.token_rows import TokenRows


def time_layout(ids: tf.Tensor, lengths: tf.Tensor) -> Packing:
    """Lays out ids [batch, time] for a recurrence, on the path that is in use."""
    return PaddedSteps(lengths, tf.shape(ids)[1]) if is_padded() else Packing(lengths)


def sentence_layout(ids: tf.Tensor, lengths: tf.Tensor) -> TokenRows:
    """Lays out ids [batch, time] for a block model, on the path that is in use."""
    return PaddedRows(lengths, tf.shape(ids)[1]) if is_padded() else TokenRows(lengths)


class PaddedSteps(Packing):
    """The rows are step 0 of every sentence, then step 1, and so on. Sentences keep their order."""

    def __init__(self, lengths: tf.Tensor, num_steps: tf.Tensor) -> None:
        self.lengths = tf.maximum(lengths, 1)
        self.num_steps = num_steps
        self._batch_size = tf.size(lengths)
        self._times = tf.range(num_steps)[:, None]
        self._is_real = self._times < self.lengths  # [time, batch]
        self.counts = tf.reshape(self._times < lengths, [-1])

    def pack(self, padded: tf.Tensor) -> tf.Tensor:
        others = range(2, padded.shape.rank)
        return _merge_first_axes(tf.transpose(padded, [1, 0, *others]))

    def unpack(self, packed: tf.Tensor) -> tf.Tensor:
        by_time = tf.where(self._is_real[..., None], self.by_step(packed), 0.0)
        return tf.transpose(by_time, [1, 0, 2])

    def unpack_ranked(self, packed: tf.Tensor) -> tf.Tensor:
        return self.unpack(packed)

    def ranked(self, per_sentence: tf.Tensor) -> tf.Tensor:
        return per_sentence

    def reverse(self, packed: tf.Tensor) -> tf.Tensor:
        mirrored = tf.where(self._is_real, self.lengths - 1 - self._times, self._times)
        return take_rows(packed, tf.reshape(self._rows_at(mirrored), [-1]))

    def last(self, packed: tf.Tensor) -> tf.Tensor:
        return take_rows(packed, self._rows_at(self.lengths - 1))

    def by_step(self, packed: tf.Tensor) -> tf.Tensor:
        """Reshapes [rows, width] to [time, batch, width]."""
        return _split_first_axis(packed, self.num_steps, self._batch_size)

    def step_of(self, packed: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.by_step(packed), time)

    def reaching(self, per_sentence: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        return per_sentence

    def state_at(self, state: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        """Past its end, a sentence starts each step from zeros, so that no cell can overflow."""
        return tf.where((time < self.lengths)[:, None], state, 0.0)

    def no_gradient(self, per_sentence: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(per_sentence)

    def rejoined(self, grad: tf.Tensor, time: tf.Tensor) -> tf.Tensor:
        return grad

    def _rows_at(self, times: tf.Tensor) -> tf.Tensor:
        return times * self._batch_size + tf.range(self._batch_size)


class PaddedRows(TokenRows):
    """The rows are every slot of the first sentence, then of the second, and so on."""

    counts: tf.Tensor

    def __init__(self, lengths: tf.Tensor, padded_length: tf.Tensor) -> None:
        self.lengths = tf.maximum(lengths, 1)
        self.padded_length = padded_length
        self._batch_size = tf.size(lengths)
        self.positions = tf.tile(tf.range(padded_length), [self._batch_size])
        self._own_lengths = tf.reshape(tf.tile(lengths[:, None], [1, padded_length]), [-1])
        self.counts = self.positions < self._own_lengths

    def pack(self, padded: tf.Tensor) -> tf.Tensor:
        return _merge_first_axes(padded)

    def unpack(self, rows: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        """`length` must be the padded length."""
        real = tf.where(self.counts[:, None], rows, 0.0)
        return _split_first_axis(real, self._batch_size, self.padded_length)

    def split_heads(self, rows: tf.Tensor, heads: int) -> tf.Tensor:
        return head_layout.split_heads(rows, self._batch_size, heads, rows.shape[1] // heads)

    def join_heads(self, padded: tf.Tensor) -> tf.Tensor:
        _, heads, _, depth = padded.shape
        return head_layout.join_heads(padded, heads, depth)

    def neighbours(self, offset: int) -> tf.Tensor:
        wanted = self.positions + offset
        exists = self.counts & (wanted >= 0) & (wanted < self._own_lengths)
        num_rows = tf.size(self.positions)
        return tf.where(exists, tf.range(num_rows) + offset, num_rows)

    @functools.cached_property
    def by_time(self) -> tuple[Packing, tf.Tensor, tf.Tensor]:
        steps = PaddedSteps(self.lengths, self.padded_length)
        rows = tf.range(tf.size(self.positions))
        order = tf.transpose(tf.reshape(rows, [self._batch_size, self.padded_length]))
        way_back = tf.transpose(tf.reshape(rows, [self.padded_length, self._batch_size]))
        return steps, tf.reshape(order, [-1]), tf.reshape(way_back, [-1])


def _merge_first_axes(values: tf.Tensor) -> tf.Tensor:
    merged = tf.reshape(values, [-1, *tf.unstack(tf.shape(values))[2:]])
    return tf.ensure_shape(merged, [None, *values.shape[2:]])


def _split_first_axis(rows: tf.Tensor, outer: tf.Tensor, inner: tf.Tensor) -> tf.Tensor:
    split = tf.reshape(rows, [outer, inner, tf.shape(rows)[1]])
    return tf.ensure_shape(split, [None, None, rows.shape[1]])
