"""Rotary positions (Su et al. 2021, section 3.2).

At position t, pair i of a head's units turns through the angle t × base^(-2i / depth). The dot
product of a query and a key then depends on their distance, and not on where they stand.
"""

import numpy as np
import tensorflow as tf

from nmt_nas.kernels.rotation import Rotation

# The paper's 10,000 is for long documents: within a sentence, most of its pairs would hardly turn.
BASE = 100.0


class RotaryPositions:
    """Turns rows [rows, heads × depth] that stand at `positions` [rows]."""

    def __init__(self, positions: tf.Tensor) -> None:
        self._positions = positions
        self._rotations: dict[int, Rotation] = {}  # By the number of heads. Sublayers share them.

    def __call__(self, rows: tf.Tensor, heads: int) -> tf.Tensor:
        if heads not in self._rotations:
            depth = rows.shape[1] // heads
            frequencies = BASE ** (-np.arange(0, depth, 2, dtype=np.float32) / depth)
            first = tf.reduce_min(self._positions)
            times = tf.cast(tf.range(first, tf.reduce_max(self._positions) + 1), tf.float32)
            angles = times[:, None] * np.tile(frequencies, heads)
            self._rotations[heads] = Rotation(angles, self._positions - first)
        return self._rotations[heads](rows)
