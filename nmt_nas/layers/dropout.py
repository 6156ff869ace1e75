"""Dropout whose masks are a function of a seed alone."""

import tensorflow as tf

from nmt_nas.kernels.gradients import mul


class Dropout:
    """Draws the masks of one training step. Without a seed, or at rate 0, it does nothing.

    Random bits are the cost, so each entry gets one byte, and the rate is rounded to 1/256.
    """

    def __init__(self, rate: float = 0.0, seed: tf.Tensor | None = None) -> None:
        self._rate, self._seed, self._draws = rate, seed, 0  # seed: [2], int64.

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        return self.at_rate(self._rate, values)

    def at_rate(self, rate: float, values: tf.Tensor) -> tf.Tensor:
        return self.apply(values, self._mask(rate, tf.shape(values)[0], values.shape[1]))

    def mask(self, rows: tf.Tensor, width: int) -> tuple[tf.Tensor, ...]:
        """What to multiply by: one tensor, or none at rate 0."""
        return self._mask(self._rate, rows, width)

    def apply(self, values: tf.Tensor, mask: tuple[tf.Tensor, ...]) -> tf.Tensor:
        return mul(values, mask[0]) if mask else values

    def all_or_nothing(self, values: tf.Tensor, rate: float) -> tf.Tensor:
        """Drops the whole tensor, or none of it."""
        if self._seed is None or not rate:
            return values
        is_kept = tf.random.stateless_uniform([], self._next_seed()) >= rate
        return values * (tf.cast(is_kept, tf.float32) / (1 - rate))

    def _mask(self, rate: float, rows: tf.Tensor, width: int) -> tuple[tf.Tensor, ...]:
        threshold = min(round(256 * rate), 255)
        if self._seed is None or not threshold:
            return ()
        shape = [rows, -(-width // 4)]
        words = tf.random.stateless_uniform(shape, self._next_seed(), None, None, tf.int32)
        draws = tf.reshape(tf.bitcast(words, tf.uint8), [-1, 4 * shape[1]])[:, :width]
        return (tf.cast(draws >= threshold, tf.float32) * (256 / (256 - threshold)),)

    def _next_seed(self) -> tf.Tensor:
        self._draws += 1
        # The seed's second half counts steps, which leaves its upper bits free.
        return self._seed + tf.constant([0, self._draws << 32], tf.int64)
