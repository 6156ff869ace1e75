"""Dropout (Srivastava et al. 2014), with masks that are a function of a seed alone."""

import tensorflow as tf

from nmt_nas.kernels.gradients import mul
from nmt_nas.kernels.padding import is_padded
from nmt_nas.kernels.random_masks import draw_kept, rounded_rate

# What to multiply by: one tensor, or none where nothing is dropped. A loop can carry either.
Mask = tuple[tf.Tensor, ...]
# In rows. It is longer than most sentences, so that a sentence seldom meets one row twice.
_SLIDE = 61


class Dropout:
    """Draws the masks of one training step. Without a seed, or at rate 0, it does nothing.

    The nth mask depends on the seed and on n, so the order of the calls is part of a model.
    A mask's rate is rounded to a multiple of 1/256.
    """

    def __init__(self, rate: float = 0.0, seed: tf.Tensor | None = None) -> None:
        self._rate = rate
        self._seed = seed  # [2], int64.
        self._num_draws = 0

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        """Drops entries of [rows, width], and scales up the others to keep the mean."""
        return self.at_rate(self._rate, values)

    def at_rate(self, rate: float, values: tf.Tensor) -> tf.Tensor:
        """Drops entries of [rows, width] at another rate than this object's own."""
        return self.apply(values, self._draw_mask(rate, tf.shape(values)[0], values.shape[1]))

    def mask(self, rows: tf.Tensor, width: int) -> Mask:
        """Draws a mask [rows, width] ahead of time, for `apply`."""
        return self._draw_mask(self._rate, rows, width)

    def sharing_draws(self, rows: tf.Tensor, width: int, uses: int) -> "SlidingDropout":
        """Gives the dropout for `uses` tensors of one shape, which draws far fewer random bits."""
        return SlidingDropout(self.mask(rows + uses * _SLIDE, width), rows)

    @staticmethod
    def apply(values: tf.Tensor, mask: Mask) -> tf.Tensor:
        return mul(values, mask[0]) if mask else values

    def all_or_nothing(self, values: tf.Tensor, rate: float) -> tf.Tensor:
        """Drops the whole tensor with probability `rate`, and otherwise scales it up."""
        if self._seed is None or not rate:
            return values
        is_kept = tf.random.stateless_uniform([], self._next_seed()) >= rate
        return values * (tf.cast(is_kept, tf.float32) / (1 - rate))

    def whole_rows(self, values: tf.Tensor, rate: float) -> tf.Tensor:
        """Drops rows of [rows, width]. The others keep their size, since a norm follows."""
        if self._seed is None or not rate:
            return values
        is_kept = tf.random.stateless_uniform([tf.shape(values)[0], 1], self._next_seed()) >= rate
        return values * tf.cast(is_kept, tf.float32)

    def _draw_mask(self, rate: float, rows: tf.Tensor, width: int) -> Mask:
        rate = rounded_rate(rate)
        if self._seed is None or not rate:
            return ()
        kept = draw_kept(rate, rows, width, self._next_seed())
        return (kept * (1 / (1 - rate)),)

    def _next_seed(self) -> tf.Tensor:
        self._num_draws += 1
        if is_padded():  # XLA reads 32 bits of each half, and is given a seed of random ones.
            return self._seed + tf.constant([self._num_draws, 0], tf.int64)
        # The seed's second half counts steps, which leaves its upper bits free.
        return self._seed + tf.constant([0, self._num_draws << 32], tf.int64)


class SlidingDropout:
    """Takes each of its masks from one tall mask, a little further down each time."""

    def __init__(self, tall_mask: Mask, rows: tf.Tensor) -> None:
        self._tall_mask = tall_mask
        self._rows = rows
        self._first_row = 0

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        first = self._first_row
        self._first_row += _SLIDE
        mask = tuple(tall[first : first + self._rows] for tall in self._tall_mask)
        return Dropout.apply(values, mask)
