"""Dropout whose masks are a function of a seed alone."""

import tensorflow as tf

from nmt_nas.layers.gradients import mul


class Dropout:
    """Draws the masks of one training step. With a rate of 0 it does nothing."""

    def __init__(self, rate: float = 0.0, seed: tf.Tensor | None = None) -> None:
        self._rate, self._seed = rate, seed  # seed: [2], int64.
        self._masks_drawn = 0

    def mask(self, rows: tf.Tensor, width: int) -> tuple[tf.Tensor, ...]:
        """Which entries to keep: one boolean tensor, or none at rate 0."""
        if not self._rate:
            return ()
        self._masks_drawn += 1
        seed = tf.random.experimental.stateless_fold_in(self._seed, self._masks_drawn)
        return (tf.random.stateless_uniform([rows, width], seed) >= self._rate,)

    def apply(self, values: tf.Tensor, mask: tuple[tf.Tensor, ...]) -> tf.Tensor:
        if not mask:
            return values
        return mul(values, tf.cast(mask[0], values.dtype) * (1 / (1 - self._rate)))

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        return self.apply(values, self.mask(tf.shape(values)[0], values.shape[1]))
