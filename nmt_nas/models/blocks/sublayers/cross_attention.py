"""`cross`: each position of the decoder attends to the source."""

from collections.abc import Sequence
from typing import Self

import tensorflow as tf

from nmt_nas.errors import InputError
from nmt_nas.kernels.nests import Nest
from nmt_nas.kernels.step_attention import BeamHeads
from nmt_nas.layers.masks import padding_mask
from nmt_nas.models.blocks.heads import Attended, Attention, Heads
from nmt_nas.models.blocks.sublayer import Branch, Pass, Place, Source, Step
from nmt_nas.training.cost import Cost, Load


class CrossAttention(Attention):
    reads_source = True

    @classmethod
    def parse(cls, options: Sequence[str], place: Place) -> Self:
        if not place.is_decoder:
            raise InputError("It reads the encoder's output, so it belongs after the slash.")
        return super().parse(options, place)

    def build(self, place: Place) -> Branch:
        return _Branch(self, place)

    def cost(self, place: Place, load: Load) -> Cost:
        return self.cost_of_heads(place, load.target_tokens, load.source_tokens, load.source_length)

    def decoding_cost(self, place: Place, load: Load) -> Cost:
        """The source's keys and values are made once, before the first step."""
        return self.cost(place, load) - self.cost_of_rows(place, load.source_tokens)


class _Branch(Heads):
    def full_pass(self, rows: tf.Tensor, context: Pass) -> tf.Tensor:
        assert context.source, "Only a decoder has this sublayer."
        attended, mask = self.memory(context.source)
        queries = context.layout.split_heads(self.queries(rows), self.heads)
        if context.alignments is not None:
            context.alignments.append(self.alignments(queries, attended, mask))
        return self.join(context.layout.join_heads(self.contexts(queries, attended, mask)))

    def memory(self, source: Source) -> tuple[Attended, tf.Tensor]:
        """Gives the source's keys and values, and the mask of its padding."""
        layout = source.layout
        keys = layout.split_heads(self.keys(source.rows), self.heads)
        values = layout.split_heads(self.value(source.rows), self.heads)
        mask = padding_mask(layout.lengths, layout.padded_length)
        return Attended(keys, values, layout.lengths), mask

    def step(self, rows: tf.Tensor, context: Step) -> tuple[tf.Tensor, Nest]:
        attended, mask = context.memory
        layout = BeamHeads(tf.shape(rows)[0], tf.size(attended.lengths), self.heads, self.depth)
        contexts = self.step_contexts(layout.split(self.queries(rows)), attended, mask)
        return self.join(layout.join(contexts)), ()
