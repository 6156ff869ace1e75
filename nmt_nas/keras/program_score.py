"""The score of a stack program (paper 1, section 2.2), which both attention layers use."""

from typing import Any

import tensorflow as tf

from nmt_nas.layers.stack_program import first_taps, schedule_of, weight_layout
from nmt_nas.spaces.stack import Program


class ProgramScore(tf.keras.layers.Layer):
    """It computes in float32 under any policy. Its weights have the names of our checkpoints'."""

    def __init__(self, units: int, program: str, **kwargs: Any) -> None:
        super().__init__(dtype="float32", name="program", **kwargs)
        parsed = Program.parse(program)
        layout = weight_layout(parsed, units)
        self.has_conv = any(kind == "depthwise" for kind, _ in layout)
        self._schedule = schedule_of(parsed, units)
        self._keys_of_weights = tuple(layout)
        initializers = {
            "linear": "glorot_uniform",
            "depthwise": tf.keras.initializers.Constant(first_taps(units)),
        }
        for (kind, _), (name, shape) in layout.items():
            self.add_weight(name, shape, initializer=initializers[kind])

    def call(self, keys: tf.Tensor, queries: tf.Tensor, is_real: tf.Tensor) -> tf.Tensor:
        """Scores keys [batch, source, units] and queries [batch, queries, units].

        `is_real` [batch, source] keeps padding out of `conv`. Gives [batch, queries, source].
        """
        weights = dict(zip(self._keys_of_weights, map(tf.identity, self.weights), strict=True))
        queries = tf.cast(queries, tf.float32)  # Keras casts only the first argument.
        mask = tf.cast(is_real, tf.float32)[:, None, :, None]
        scores = self._schedule.score(*self._schedule.prepare(weights, keys, mask), queries)
        return tf.broadcast_to(scores, [tf.shape(keys)[0], tf.shape(queries)[1], tf.shape(keys)[1]])
