"""Rotary positions (Su et al. 2021, section 3.2).

At position t, pair i of a head's units turns through the angle t × base^(-2i / depth). The dot
product of a query and a key then depends on their distance, and not on where they stand.
"""

import numpy as np
import tensorflow as tf

from nmt_nas.kernels.padding import is_padded
from nmt_nas.kernels.rotation import RealRotation, Rotation

# The paper's 10,000 is for long documents: within a sentence, most of its pairs would hardly turn.
BASE = 100.0


class RotaryPositions:
    """Turns rows [rows, heads × depth] that stand at `positions` [rows]."""

    def __init__(self, positions: tf.Tensor) -> None:
        self._positions = positions
        # By the number of heads. Sublayers share them.
        self._rotations: dict[int, Rotation | RealRotation] = {}

    def __call__(self, rows: tf.Tensor, heads: int) -> tf.Tensor:
        if heads not in self._rotations:
            depth = rows.shape[1] // heads
            frequencies = BASE ** (-np.arange(0, depth, 2, dtype=np.float32) / depth)
            self._rotations[heads] = self._rotation(np.tile(frequencies, heads))
        return self._rotations[heads](rows)

    def _rotation(self, frequencies: np.ndarray) -> Rotation | RealRotation:
        if is_padded():
            return RealRotation(tf.cast(self._positions, tf.float32)[:, None] * frequencies)
        first = tf.reduce_min(self._positions)
        times = tf.cast(tf.range(first, tf.reduce_max(self._positions) + 1), tf.float32)
        return Rotation(times[:, None] * frequencies, self._positions - first)
