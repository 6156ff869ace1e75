"""A stack program in place of the dot product of `tf.keras.layers.MultiHeadAttention`."""

from typing import Any

import tensorflow as tf

from nmt_nas.keras.program_score import ProgramScore


@tf.keras.utils.register_keras_serializable("nmt_nas")
class StackMultiHeadAttention(tf.keras.layers.MultiHeadAttention):
    """Each head computes softmax(program(k, q) / √key_dim)·V. All heads share one program.

    With `program="mul"` it equals `MultiHeadAttention`, whose other arguments it takes. Inputs are
    [batch, time, width].
    """

    def __init__(self, num_heads: int, key_dim: int, program: str, **kwargs: Any) -> None:
        super().__init__(num_heads, key_dim, **kwargs)
        self.program = program
        self._score = ProgramScore(key_dim, program)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "program": self.program}

    def _compute_attention(
        self,
        query: tf.Tensor,
        key: tf.Tensor,
        value: tf.Tensor,
        attention_mask: tf.Tensor | None = None,
        training: bool | None = None,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Keras calls this with the projections, each [batch, time, heads, depth]."""
        if query.shape.rank != 4:
            raise ValueError("StackMultiHeadAttention takes inputs of [batch, time, width].")
        scores = tf.cast(self._scores(query, key, attention_mask), query.dtype)
        alignments = self._masked_softmax(scores * self._key_dim**-0.5, attention_mask)
        kept = self._dropout_layer(alignments, training=training)
        return tf.einsum(self._combine_equation, kept, value), alignments

    def _scores(self, query: tf.Tensor, key: tf.Tensor, mask: tf.Tensor | None) -> tf.Tensor:
        """Gives [batch, heads, queries, keys]. To the program, each head is a sentence."""
        batch_size, num_queries = tf.unstack(tf.shape(query)[:2])
        num_keys = tf.shape(key)[1]
        shape = [batch_size, self._num_heads, num_queries, num_keys]
        keys = tf.reshape(tf.transpose(key, [0, 2, 1, 3]), [-1, num_keys, self._key_dim])
        queries = tf.reshape(tf.transpose(query, [0, 2, 1, 3]), [-1, num_queries, self._key_dim])
        is_real = tf.ones(tf.shape(keys)[:2])
        if self._score.has_conv and mask is not None:
            # `conv` reads a key's neighbours, and each query may see others. So each goes alone.
            mask = tf.convert_to_tensor(mask)
            by_head = mask[:, None] if mask.shape.rank == 3 else mask
            is_real = tf.reshape(tf.broadcast_to(by_head, shape), [-1, num_keys])
            keys = tf.repeat(keys, num_queries, axis=0)
            queries = tf.reshape(queries, [-1, 1, self._key_dim])
        return tf.reshape(self._score(keys, queries, is_real), shape)
