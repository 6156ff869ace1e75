"""A batch as one row for each real token, sentence after sentence, so that no product sees padding.

Three sentences a, b and c, of lengths 2, 3 and 1, have the rows

    a0 a1 | b0 b1 b2 | c0

Attention needs them padded, and by head. One gather does both, at the cost of a transposition.
A *slot* is a place in such a padded tensor.
"""

import functools

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient
from nmt_nas.kernels.packing import Packing

# Padding to a multiple of this leaves fewer shapes, for each of which oneDNN compiles a kernel.
_LENGTH_STEP = 4


class TokenRows:
    """The layout of one side of a batch.

    Attributes:
      lengths: [batch], each at least 1.
      padded_length: the size of a padded tensor's time axis, which is at least the longest length.
      positions: [rows], each token's place in its sentence.
      counts: [rows], whether each row counts towards a loss. None means that all do.
    """

    counts: tf.Tensor | None = None

    def __init__(self, lengths: tf.Tensor) -> None:
        self.lengths = tf.convert_to_tensor(lengths)
        longest = tf.reduce_max(lengths)
        self.padded_length = (longest + _LENGTH_STEP - 1) // _LENGTH_STEP * _LENGTH_STEP
        self._is_real = tf.sequence_mask(lengths, self.padded_length)  # [batch, time]
        self._places = tf.cast(tf.where(self._is_real), tf.int32)  # [rows, 2]
        self._sentences, self.positions = tf.unstack(self._places, num=2, axis=1)
        self._num_rows = tf.size(self.positions)
        first_rows = tf.cumsum(lengths, exclusive=True)
        self._row_of_slot = first_rows[:, None] + tf.range(self.padded_length)  # [batch, time]
        self._by_heads: dict[int, tuple[tf.Tensor, tf.Tensor, tf.Tensor]] = {}
        self._neighbours: dict[int, tf.Tensor] = {}

    def pack(self, padded: tf.Tensor) -> tf.Tensor:
        """Drops the padding: [batch, time, ...] to [rows, ...]."""
        return tf.gather_nd(padded, self._places)

    def unpack(self, rows: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        """Pads with zeros: [rows, width] to [batch, length, width]."""
        shape = [tf.size(self.lengths), length, tf.shape(rows)[1]]
        padded = tf.scatter_nd(self._places, rows, shape)
        return tf.ensure_shape(padded, [None, None, rows.shape[1]])

    def split_heads(self, rows: tf.Tensor, heads: int) -> tf.Tensor:
        """Turns [rows, heads × depth] into [batch, heads, time, depth].

        The padding repeats a real row and passes no gradient back, so nothing may depend on it.
        """
        width = rows.shape[1]
        depth = width // heads
        sources, _, slots = self._head_indices(heads)

        def forward() -> list[tf.Tensor]:
            padded = tf.gather(tf.reshape(rows, [-1, depth]), sources)
            return [tf.ensure_shape(padded, [None, heads, None, depth])]

        def backward(grad: tf.Tensor) -> list[tf.Tensor]:
            return [tf.reshape(tf.gather(tf.reshape(grad, [-1, depth]), slots), [-1, width])]

        return with_gradient(forward, [rows], backward)[0]

    def join_heads(self, padded: tf.Tensor) -> tf.Tensor:
        """Turns [batch, heads, time, depth] into [rows, heads × depth]."""
        _, heads, _, depth = padded.shape
        _, sources_or_zero, slots = self._head_indices(heads)

        def forward() -> list[tf.Tensor]:
            by_head = tf.gather(tf.reshape(padded, [-1, depth]), slots)
            return [tf.reshape(by_head, [-1, heads * depth])]

        def backward(grad: tf.Tensor) -> list[tf.Tensor]:
            return [tf.gather(with_zero_row(tf.reshape(grad, [-1, depth])), sources_or_zero)]

        return with_gradient(forward, [padded], backward)[0]

    def neighbours(self, offset: int) -> tf.Tensor:
        """Gives, for each row, the row `offset` places later in its sentence: [rows].

        Where the sentence has none, it is the row that `with_zero_row` appends.
        """
        if offset not in self._neighbours:
            wanted = self.positions + offset
            exists = (wanted >= 0) & (wanted < tf.gather(self.lengths, self._sentences))
            rows = tf.range(self._num_rows) + offset
            self._neighbours[offset] = tf.where(exists, rows, self._num_rows)
        return self._neighbours[offset]

    @functools.cached_property
    def by_time(self) -> tuple[Packing, tf.Tensor, tf.Tensor]:
        """The layout that a recurrence needs, the rows in its order, and the way back."""
        packing = Packing(self.lengths)
        order = packing.pack(self._row_of_slot)
        return packing, order, tf.math.invert_permutation(order)

    def _head_indices(self, heads: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Relates the slots of [batch, heads, time] to the vectors of [rows × heads].

        Returns each slot's vector, with padding at the first vector; the same with padding just
        past the last vector; and each vector's slot.
        """
        if heads not in self._by_heads:
            each_head = tf.range(heads)
            sources = self._row_of_slot[:, None] * heads + each_head[:, None]
            is_real = self._is_real[:, None]
            sentence_heads = self._sentences[:, None] * heads + each_head
            slots = sentence_heads * self.padded_length + self.positions[:, None]
            self._by_heads[heads] = (
                tf.where(is_real, sources, 0),
                tf.where(is_real, sources, self._num_rows * heads),
                tf.reshape(slots, [-1]),
            )
        return self._by_heads[heads]


def with_zero_row(rows: tf.Tensor) -> tf.Tensor:
    return tf.concat([rows, tf.zeros([1, rows.shape[1]])], axis=0)
