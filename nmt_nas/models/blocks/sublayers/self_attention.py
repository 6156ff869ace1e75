"""`self`: each position attends to its own sentence or, in the decoder, to that sentence so far."""

from collections.abc import Sequence
from typing import Self

import tensorflow as tf

from nmt_nas.errors import InputError
from nmt_nas.kernels.nests import Nest
from nmt_nas.layers.masks import causal_mask, padding_mask
from nmt_nas.models.blocks.heads import Attended, Attention, Heads
from nmt_nas.models.blocks.sublayer import Branch, Pass, Place, Step
from nmt_nas.training.cost import Cost, Load


class SelfAttention(Attention):
    @classmethod
    def parse(cls, options: Sequence[str], place: Place) -> Self:
        sublayer = super().parse(options, place)
        if place.is_decoder and "conv" in sublayer.program.ops:
            raise InputError("The op conv reads the next key, which there is still to be written.")
        depth = place.width // sublayer.heads
        if place.config.positions == "rotary" and depth % 2:
            raise InputError(f"--positions=rotary turns pairs of units, and a head has {depth}.")
        return sublayer

    def build(self, place: Place) -> Branch:
        return _Branch(self, place)

    def cost(self, place: Place, load: Load) -> Cost:
        tokens = place.tokens(load)
        total = self.cost_of_heads(place, tokens, tokens, place.length(load))
        if place.config.positions == "rotary":
            total += Cost.of_passes(6, tokens * place.width)
        return total


class _Branch(Heads):
    def __init__(self, sublayer: SelfAttention, place: Place) -> None:
        super().__init__(sublayer, place)
        self._is_causal = place.is_decoder

    def full_pass(self, rows: tf.Tensor, context: Pass) -> tf.Tensor:
        layout = context.layout
        queries = layout.split_heads(self.queries(rows, context.rotary), self.heads)
        keys = layout.split_heads(self.keys(rows, context.rotary), self.heads)
        values = layout.split_heads(self.value(rows), self.heads)
        if self._is_causal:  # Padding comes after the real tokens, so this masks that too.
            mask = causal_mask(tf.range(layout.padded_length))
        else:
            mask = padding_mask(layout.lengths, layout.padded_length)
        contexts = self.contexts(queries, Attended(keys, values, layout.lengths), mask)
        return self.join(layout.join_heads(contexts))

    def first_cache(self, batch_size: tf.Tensor) -> Nest:
        """The cache holds the keys and the values of the tokens so far."""
        # This 0 is computed, so that tracing does not fix the size of an axis that will grow.
        no_steps = tf.minimum(batch_size, 0)
        empty = tf.zeros([batch_size, self.heads, no_steps, self.depth])
        return empty, empty

    def step(self, rows: tf.Tensor, context: Step) -> tuple[tf.Tensor, Nest]:
        hypotheses = tf.shape(rows)[0]

        def by_head(newest: tf.Tensor) -> tf.Tensor:
            return tf.reshape(newest, [-1, self.heads, 1, self.depth])

        old_keys, old_values = context.cache
        keys = tf.concat([old_keys, by_head(self.keys(rows, context.rotary))], axis=2)
        values = tf.concat([old_values, by_head(self.value(rows))], axis=2)
        attended = Attended(keys, values, tf.fill([hypotheses], tf.shape(keys)[2]))
        queries = by_head(self.queries(rows, context.rotary))
        contexts = self.step_contexts(queries, attended, mask=None)  # No later token exists yet.
        return self.join(tf.reshape(contexts, [-1, self.heads * self.depth])), (keys, values)
