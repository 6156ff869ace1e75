"""One step of the tutorial's decoder: a stack of cells, and attention in one of three places.

standard  The top layer's output h is the query, and the attention vector is [h, context]·W
          (Luong et al. 2015, section 3, without the tanh).
gnmt      The first layer's output is the query, and the attention vector is the context. Each
          higher layer also reads that of the step before (after Wu et al. 2016, section 3).
gnmt_v2   The same, but the higher layers read this step's attention vector.

With input feeding (Luong et al. 2015, section 3.3), the first layer reads the attention vector of
the step before, beside the previous token's embedding.
"""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from nmt_nas.kernels.gradients import add
from nmt_nas.kernels.nests import Nest
from nmt_nas.kernels.packing import Packing
from nmt_nas.kernels.products import Matrix, dense
from nmt_nas.layers.attention import Memory, attend
from nmt_nas.layers.base import Projection
from nmt_nas.layers.cells import State, Weights
from nmt_nas.layers.dropout import Dropout, Mask
from nmt_nas.models.gnmt.config import ModelConfig
from nmt_nas.models.gnmt.parts import make_cell, make_scorer


class DecoderState(NamedTuple):
    """What one step hands to the next."""

    cells: tuple[State, ...]
    attention: tuple[tf.Tensor, ...]  # The attention vector if the next step reads it, or nothing.


class DecoderWeights(NamedTuple):
    """The weights of a step. A loop cannot carry None, so a part that a model lacks is ()."""

    attention_layer: Nest  # The `Matrix` of that layer's rows for h.
    cells: list[Weights]
    input_kernels: list[Nest]  # Each layer's `Matrix` for its step inputs.
    scorer: Nest


class Start(NamedTuple):
    """What decoding a batch begins with."""

    state: DecoderState
    memory: Memory | tuple[()]  # It is empty in a model without attention.
    weights: DecoderWeights
    embedding_kernel: tf.Tensor  # The first layer's rows for the previous token's embedding.
    keys: tf.Tensor | None  # [batch, source, units], before the scorer has prepared them.
    source_lengths: tf.Tensor  # [batch]


class StepResult(NamedTuple):
    output: tf.Tensor  # [rows, units], from which the next token is predicted.
    alignment: tf.Tensor | None  # [rows, source]
    state: DecoderState


class Decoder(tf.keras.layers.Layer):
    """The decoder's weights and its step.

    A layer's *step inputs* are those that are only known inside the step: the output of the layer
    below, and an attention vector. The first layer's other input, the embedding, is known earlier.

    Attributes:
      is_gnmt: whether attention follows the first layer.
      has_attention_layer: whether it follows the top layer, as in the standard architecture.
      feeds_first_layer: whether there is input feeding.
      step_input_widths: the total width of each layer's step inputs.
    """

    def __init__(self, config: ModelConfig, embedding_width: int, memory_width: int) -> None:
        super().__init__()
        self.config = config
        self.is_gnmt = config.attends and config.attention_architecture != "standard"
        self.has_attention_layer = config.attends and not self.is_gnmt
        self.feeds_first_layer = config.attends and config.input_feeding
        self._delays_attention = self.is_gnmt and config.attention_architecture == "gnmt"
        self._keeps_attention = self.feeds_first_layer or self._delays_attention

        units = config.num_units
        self._embedding_width = embedding_width
        self._attention_width = memory_width if self.is_gnmt else units
        first_width = self._attention_width if self.feeds_first_layer else 0
        higher_width = units + self._attention_width if self.is_gnmt else units
        higher_widths = [higher_width] * (config.decoder_depth - 1)
        self.step_input_widths = [first_width, *higher_widths]

        input_widths = [embedding_width + first_width, *higher_widths]
        self.cells = [make_cell(config, width) for width in input_widths]
        if config.attends:
            self.memory_layer = Projection(memory_width, units)
            self.scorer = make_scorer(config)
            self.scorer.deviation_limit = config.score_deviation_limit
        if self.has_attention_layer:
            self.attention_layer = Projection(units + memory_width, units)

    def start(self, packing: Packing, encoded: tf.Tensor, states: Sequence[State]) -> Start:
        """Does the work that comes before the first step.

        Args:
          packing: the source's layout.
          encoded: the encoder's outputs, [rows, width].
          states: the encoder's final states.
        """
        state = self._first_state(states, batch_size=tf.size(packing.lengths))
        embedding_kernel, weights = self._read_cell_weights()
        if not self.config.attends:
            return Start(state, (), weights, embedding_kernel, None, packing.lengths)

        values = encoded
        if self.has_attention_layer:
            # [h, Σ a·m]·W = h·W_h + Σ a·(m·W_m), and m·W_m is known before the first step.
            kernel = self.attention_layer.read("kernel")
            for_output, for_context = tf.split(kernel, [self.config.num_units, encoded.shape[1]])
            weights = weights._replace(attention_layer=Matrix(for_output))
            values = dense(encoded, for_context)

        keys = packing.unpack(self.memory_layer(encoded))
        scorer_weights, prepared = self.scorer.prepare(
            self.scorer.read_all(), keys, packing.lengths
        )
        weights = weights._replace(scorer=scorer_weights)
        is_real = tf.sequence_mask(packing.lengths, packing.num_steps)[:, None]
        memory = Memory(Matrix(packing.unpack(values)), prepared, is_real)
        return Start(state, memory, weights, embedding_kernel, keys, packing.lengths)

    def step(
        self,
        projected: tf.Tensor,
        state: DecoderState,
        weights: DecoderWeights,
        memory: Nest,
        masks: Sequence[Mask] | None = None,
    ) -> StepResult:
        """Takes one step.

        Args:
          projected: the previous token's embedding times `Start.embedding_kernel`.
          state: from the step before, or `Start.state`.
          weights: `Start.weights`.
          memory: `Start.memory`. If it is empty, the step ends before the attention layer.
          masks: in training, a dropout mask for each layer's step inputs.
        """
        depth = self.config.decoder_depth
        first_residual_layer = depth - self.config.decoder_residual_layers
        cell_states: list[State] = []

        def project_inputs(layer: int, step_inputs: Sequence[tf.Tensor]) -> tf.Tensor:
            inputs = tf.concat(list(step_inputs), axis=1)
            if masks is not None:
                inputs = Dropout.apply(inputs, masks[layer])
            return weights.input_kernels[layer](inputs)

        def run_cell(layer: int, projected: tf.Tensor) -> tf.Tensor:
            cell_state = self.cells[layer].step(weights.cells[layer], projected, state.cells[layer])
            cell_states.append(cell_state)
            return cell_state[-1]

        if self.feeds_first_layer:
            projected = add(projected, project_inputs(0, state.attention))
        output = run_cell(0, projected)

        attention = None
        alignment = None
        for_higher_layers: tuple[tf.Tensor, ...] = ()
        if self.is_gnmt:
            attention, alignment = attend(self.scorer, weights.scorer, memory, output)
            for_higher_layers = state.attention if self._delays_attention else (attention,)

        for layer in range(1, depth):
            below = output
            output = run_cell(layer, project_inputs(layer, [below, *for_higher_layers]))
            if layer >= first_residual_layer:
                output = add(output, below)

        if self.has_attention_layer and memory:
            # The memory's values have been multiplied by their rows of the layer already.
            context, alignment = attend(self.scorer, weights.scorer, memory, output)
            attention = add(weights.attention_layer(output), context)
            if self.config.output_attention:
                output = attention

        kept_attention = (attention,) if self._keeps_attention else ()
        return StepResult(output, alignment, DecoderState(tuple(cell_states), kept_attention))

    def _first_state(self, encoder_states: Sequence[State], batch_size: tf.Tensor) -> DecoderState:
        if self.config.passes_state:
            cells = tuple(encoder_states)
        else:
            cells = tuple(cell.zero_state(batch_size) for cell in self.cells)
        if not self._keeps_attention:
            return DecoderState(cells, attention=())
        return DecoderState(cells, attention=(tf.zeros([batch_size, self._attention_width]),))

    def _read_cell_weights(self) -> tuple[tf.Tensor, DecoderWeights]:
        """Returns the embedding kernel, and the weights of a step apart from attention's."""
        kernels = []
        cell_weights = []
        for cell in self.cells:
            kernel, weights = cell.read_weights()
            kernels.append(kernel)
            cell_weights.append(weights)
        embedding_kernel, kernels[0] = tf.split(
            kernels[0], [self._embedding_width, self.step_input_widths[0]]
        )
        input_kernels = [
            Matrix(kernel) if width else ()
            for kernel, width in zip(kernels, self.step_input_widths, strict=True)
        ]
        return embedding_kernel, DecoderWeights(
            attention_layer=(), cells=cell_weights, input_kernels=input_kernels, scorer=()
        )
