"""Dropout whose masks are a function of a seed alone."""

import tensorflow as tf

from nmt_nas.layers.gradients import mul


class Dropout:
    """Draws the masks of one training step. With a rate of 0 it does nothing.

    Random bits are the cost, so each entry gets one byte, and the rate is rounded to 1/256.
    """

    def __init__(self, rate: float = 0.0, seed: tf.Tensor | None = None) -> None:
        self._threshold = 0 if seed is None else min(round(256 * rate), 255)
        self._seed, self._draws = seed, 0  # seed: [2], int64.

    def next_seed(self) -> tf.Tensor:
        self._draws += 1
        # The seed's second half counts steps, which leaves its upper bits free.
        return self._seed + tf.constant([0, self._draws << 32], tf.int64)

    def mask(self, rows: tf.Tensor, width: int) -> tuple[tf.Tensor, ...]:
        """What to multiply by: one tensor, or none at rate 0."""
        if not self._threshold:
            return ()
        shape = [rows, -(-width // 4)]
        words = tf.random.stateless_uniform(shape, self.next_seed(), None, None, tf.int32)
        draws = tf.reshape(tf.bitcast(words, tf.uint8), [-1, 4 * shape[1]])[:, :width]
        return (tf.cast(draws >= self._threshold, tf.float32) * (256 / (256 - self._threshold)),)

    def apply(self, values: tf.Tensor, mask: tuple[tf.Tensor, ...]) -> tf.Tensor:
        return mul(values, mask[0]) if mask else values

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        return self.apply(values, self.mask(tf.shape(values)[0], values.shape[1]))
