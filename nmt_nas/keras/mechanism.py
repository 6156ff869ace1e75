"""A stack program as an attention mechanism for `tfa.seq2seq.AttentionWrapper`."""

from typing import Any

import tensorflow as tf
import tensorflow_addons as tfa

from nmt_nas.keras.program_score import ProgramScore


@tf.keras.utils.register_keras_serializable("nmt_nas")
class StackAttentionMechanism(tfa.seq2seq.LuongAttention):
    """Scores the query against the projected memory by `program`. The query must have `units`.

    With `program="mul"` it equals `LuongAttention`, whose other arguments it takes.
    """

    def __init__(
        self,
        units: int,
        program: str,
        memory: tf.Tensor | None = None,
        memory_sequence_length: tf.Tensor | None = None,
        name: str = "StackAttentionMechanism",
        **kwargs: Any,
    ) -> None:
        super().__init__(units, memory, memory_sequence_length, name=name, **kwargs)
        self.program = program
        self._score = ProgramScore(units, program)

    def setup_memory(
        self,
        memory: tf.Tensor,
        memory_sequence_length: tf.Tensor | None = None,
        memory_mask: tf.Tensor | None = None,
    ) -> None:
        super().setup_memory(memory, memory_sequence_length, memory_mask)
        if memory_sequence_length is not None:
            memory_mask = tf.sequence_mask(memory_sequence_length, tf.shape(memory)[1])
        self._is_real = tf.ones(tf.shape(memory)[:2]) if memory_mask is None else memory_mask

    def _calculate_attention(self, query: tf.Tensor, state: tf.Tensor) -> tuple[Any, Any]:
        scores = tf.cast(self._score(self.keys, query[:, None], self._is_real)[:, 0], query.dtype)
        scores = tf.ensure_shape(scores, self.keys.shape[:2])
        if self.scale_weight is not None:
            scores *= self.scale_weight
        alignments = self.probability_fn(scores, state)
        return alignments, alignments

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "program": self.program}
