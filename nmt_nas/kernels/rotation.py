"""Turns each pair of neighbouring units through an angle, as one product of complex numbers."""

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient


class Rotation:
    """Turns the pairs of [rows, width]. Row i has the angles `angles[positions[i]]`.

    `angles` is [positions, width / 2].
    """

    def __init__(self, angles: tf.Tensor, positions: tf.Tensor) -> None:
        turns = tf.complex(tf.cos(angles), tf.sin(angles))
        self._there = tf.gather(turns, positions)
        self._back = tf.gather(tf.math.conj(turns), positions)

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        width = rows.shape[1]

        def turn(values: tf.Tensor, turns: tf.Tensor) -> list[tf.Tensor]:
            # A bitcast copies nothing.
            pairs = tf.bitcast(tf.reshape(values, [-1, width // 2, 2]), tf.complex64)
            return [tf.reshape(tf.bitcast(pairs * turns, tf.float32), [-1, width])]

        return with_gradient(
            lambda: turn(rows, self._there), [rows], lambda grad: turn(grad, self._back)
        )[0]


class RealRotation:
    """The same for angles [rows, width / 2], in real numbers: XLA cannot bitcast complex ones."""

    def __init__(self, angles: tf.Tensor) -> None:
        self._cosines = tf.cos(angles)
        self._sines = tf.sin(angles)

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        width = rows.shape[1]
        x, y = tf.unstack(tf.reshape(rows, [-1, width // 2, 2]), axis=2)
        turned = [x * self._cosines - y * self._sines, x * self._sines + y * self._cosines]
        return tf.reshape(tf.stack(turned, axis=2), [-1, width])
