"""The decoder's step in the `standard`, `gnmt` and `gnmt_v2` architectures."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import tensorflow as tf

from nmt_nas.kernels.gradients import add
from nmt_nas.kernels.packing import Packing
from nmt_nas.kernels.products import Matrix, dense
from nmt_nas.kernels.scan import Nest, scan, tensors_of, with_tensors
from nmt_nas.layers.attention import Memory, align, attend
from nmt_nas.layers.base import Projection
from nmt_nas.layers.cells import State, Weights
from nmt_nas.layers.dropout import Dropout
from nmt_nas.models.gnmt.config import ModelConfig
from nmt_nas.models.gnmt.parts import make_cell, make_scorer


class DecoderState(NamedTuple):
    cells: tuple[State, ...]
    attention: tuple[tf.Tensor, ...]  # The last step's attention vector, if a layer reads it.


class Start(NamedTuple):
    """What decoding a batch begins with."""

    state: DecoderState
    memory: Memory | tuple[()]
    weights: Weights  # For `Decoder.step`.
    embedding_kernel: tf.Tensor  # The first layer's rows for the previous token's embedding.
    keys: tf.Tensor | None  # [batch, source, units], before the scorer has prepared them.
    lengths: tf.Tensor


class StepResult(NamedTuple):
    output: tf.Tensor  # [rows, units]
    alignment: tf.Tensor | None  # [rows, source]
    state: DecoderState


class Decoder(tf.keras.layers.Layer):
    def __init__(self, config: ModelConfig, embedding_width: int, memory_width: int) -> None:
        super().__init__()
        self._config, self._embedding_width = config, embedding_width
        units, depth = config.num_units, config.decoder_depth
        self.is_gnmt = config.attends and config.attention_architecture != "standard"
        self._attention_width = memory_width if self.is_gnmt else units
        self._feeds_first_layer = config.attends and config.input_feeding
        self._keeps_attention = self._feeds_first_layer or (
            self.is_gnmt and config.attention_architecture == "gnmt"
        )
        # What each layer reads apart from the embedding and its own state.
        self._step_widths = [self._attention_width if self._feeds_first_layer else 0]
        self._step_widths += [units + (memory_width if self.is_gnmt else 0)] * (depth - 1)
        input_widths = [embedding_width + self._step_widths[0], *self._step_widths[1:]]
        self.cells = [make_cell(config, width) for width in input_widths]
        self.has_attention_layer = config.attends and not self.is_gnmt
        if config.attends:
            self.memory_layer = Projection(memory_width, units)
            self.scorer = make_scorer(config)
        if self.has_attention_layer:
            self.attention_layer = Projection(units + memory_width, units)

    def start(self, packing: Packing, encoded: tf.Tensor, states: Sequence[State]) -> Start:
        """From the source's packing, and what the encoder gave."""
        lengths, batch_size = packing.lengths, tf.size(packing.lengths)
        if not self._config.passes_state:
            states = [cell.zero_state(batch_size) for cell in self.cells]
        zeros = (tf.zeros([batch_size, self._attention_width]),) if self._keeps_attention else ()

        kernels, cell_weights = map(list, zip(*(c.read_weights() for c in self.cells), strict=True))
        embedding_kernel, kernels[0] = tf.split(
            kernels[0], [self._embedding_width, self._step_widths[0]]
        )
        weights: Weights = {
            "cells": cell_weights,
            "inputs": [Matrix(kernel) if kernel.shape[0] else () for kernel in kernels],
        }
        memory: Memory | tuple[()] = ()
        keys, values = None, encoded
        if self.has_attention_layer:
            # [h, Σ a·m]·W = h·W_h + Σ a·(m·W_m), and m·W_m is known before the first step.
            kernel = self.attention_layer.read("kernel")
            for_output, for_context = tf.split(kernel, [self._config.num_units, encoded.shape[1]])
            weights["attention_layer"], values = Matrix(for_output), dense(encoded, for_context)
        if self._config.attends:
            keys = packing.unpack(self.memory_layer(encoded))
            weights["scorer"], prepared = self.scorer.prepare(self.scorer.read_all(), keys, lengths)
            is_real = tf.sequence_mask(lengths)[:, None]
            memory = Memory(Matrix(packing.unpack(values)), prepared, is_real)
        state = DecoderState(tuple(states), zeros)
        return Start(state, memory, weights, embedding_kernel, keys, lengths)

    def step(
        self,
        projected: tf.Tensor,
        state: DecoderState,
        weights: Weights,
        memory: Nest,
        dropout: Dropout | None = None,
        masks: Nest = None,
    ) -> StepResult:
        """One step. `projected` is the previous token's embedding times `embedding_kernel`.

        Without a `memory`, the step ends before the attention layer.
        """
        config = self._config
        first_residual = config.decoder_depth - config.decoder_residual_layers
        cell_states: list[State] = []

        def run_layer(layer: int, below: tf.Tensor | None, beside: Nest) -> tf.Tensor:
            parts = [*([] if below is None else [below]), *beside]
            total = projected
            if parts:
                inputs = tf.concat(parts, axis=1)
                inputs = dropout.apply(inputs, masks[layer]) if dropout else inputs
                product = weights["inputs"][layer](inputs)
                total = product if layer else add(projected, product)
            cell_state = self.cells[layer].step(weights["cells"][layer], total, state.cells[layer])
            cell_states.append(cell_state)
            return add(cell_state[-1], below) if layer >= first_residual else cell_state[-1]

        output = run_layer(0, None, state.attention if self._feeds_first_layer else ())
        attention, alignment, beside = None, None, ()
        if self.is_gnmt:
            attention, alignment = attend(self.scorer, weights["scorer"], memory, output)
            beside = state.attention if config.attention_architecture == "gnmt" else (attention,)
        for layer in range(1, config.decoder_depth):
            output = run_layer(layer, output, beside)
        if self.has_attention_layer and memory:
            context, alignment = attend(self.scorer, weights["scorer"], memory, output)
            attention = add(weights["attention_layer"](output), context)
            output = attention if config.output_attention else output
        kept = (attention,) if self._keeps_attention else ()
        return StepResult(output, alignment, DecoderState(tuple(cell_states), kept))

    def teacher_force(
        self,
        start: Start,
        embedded: tf.Tensor,
        packing: Packing,
        dropout: Dropout,
        field: str = "output",
    ) -> tf.Tensor:
        """Reads the packed target, and gives one field of each step's result: [rows, ...]."""

        # Where no later step reads the attention, it is computed for all steps at once.
        attends_later = self.has_attention_layer and not self._feeds_first_layer

        def step(inputs: Nest, state: DecoderState, weights: Weights, memory: Nest) -> Nest:
            projected, masks = inputs
            result = self.step(projected, state, weights, memory, dropout, masks)
            return [result.output if attends_later else getattr(result, field)], result.state

        rows = tf.shape(embedded)[0]
        masks = [dropout.mask(rows, width) if width else () for width in self._step_widths]
        weights, per_sentence = start.weights, (start.state, () if attends_later else start.memory)
        if attends_later:
            weights = {name: weights[name] for name in ("cells", "inputs")}
        state, memory = with_tensors(
            per_sentence, [packing.ranked(t) for t in tensors_of(per_sentence)]
        )
        (outputs,) = scan(
            step,
            packing,
            inputs=(dense(dropout(embedded), start.embedding_kernel), masks),
            state=state,
            weights=weights,
            context=memory,
            num_outputs=1,
        )
        return self._attend_at_once(start, outputs, packing)[field] if attends_later else outputs

    def _attend_at_once(
        self, start: Start, outputs: tf.Tensor, packing: Packing
    ) -> dict[str, tf.Tensor]:
        memory = cast(Memory, start.memory)
        scores = self.scorer(start.keys, start.lengths, packing.unpack(outputs), packing.lengths)
        alignments = align(scores, memory.is_real)
        if self._config.output_attention:
            contexts = packing.pack(memory.values(alignments))
            outputs = add(start.weights["attention_layer"](outputs), contexts)
        return {"output": outputs, "alignment": packing.pack(alignments)}
