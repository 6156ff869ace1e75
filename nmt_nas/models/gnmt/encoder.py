"""The `uni`, `bi` and `gnmt` encoders, on packed sequences."""

import tensorflow as tf

from nmt_nas.kernels.packing import Packing
from nmt_nas.kernels.products import dense
from nmt_nas.kernels.scan import scan
from nmt_nas.layers.cells import Cell, State, Weights
from nmt_nas.layers.dropout import Dropout
from nmt_nas.models.gnmt.config import ModelConfig
from nmt_nas.models.gnmt.parts import make_cell


class Stack(tf.keras.layers.Layer):
    """Cells that read in one direction. The top `num_residual` add their input to their output."""

    def __init__(
        self, config: ModelConfig, input_width: int, depth: int, num_residual: int
    ) -> None:
        super().__init__()
        widths = [input_width] + [config.num_units] * (depth - 1)
        self.cells = [make_cell(config, width) for width in widths]
        self._first_residual = depth - num_residual if config.residual else depth

    def encode(
        self, inputs: tf.Tensor, packing: Packing, dropout: Dropout
    ) -> tuple[tf.Tensor, list[State]]:
        """The top outputs [rows, units], and each layer's final state."""
        final_states = []
        for layer, cell in enumerate(self.cells):
            states = _run_cell(cell, dropout(inputs), packing)
            final_states.append(tuple(map(packing.last, states)))
            inputs = states[-1] + inputs if layer >= self._first_residual else states[-1]
        return inputs, final_states


def _run_cell(cell: Cell, inputs: tf.Tensor, packing: Packing) -> list[tf.Tensor]:
    def step(
        projected: tf.Tensor, state: State, weights: Weights, _: object
    ) -> tuple[State, State]:
        state = cell.step(weights, projected, state)
        return state, state

    kernel, weights = cell.read_weights()
    return scan(
        step,
        packing,
        inputs=dense(inputs, kernel),
        state=cell.zero_state(packing.batch_sizes[0]),
        weights=weights,
        num_outputs=cell.num_states,
    )


class Encoder(tf.keras.layers.Layer):
    """Two independent stacks that read in opposite directions, a one-way stack, or both in turn."""

    def __init__(self, config: ModelConfig, input_width: int) -> None:
        super().__init__()
        self._bridge, self._decoder_depth = config.bridge, config.decoder_depth
        depth, units = config.encoder_depth, config.num_units
        two_way_depth = {"uni": 0, "bi": depth // 2, "gnmt": 1}[config.encoder_type]
        self.two_way: list[Stack] = []
        self.one_way: Stack | None = None
        self.width = input_width
        if two_way_depth:
            self.two_way = [
                Stack(config, input_width, two_way_depth, two_way_depth - 1) for _ in range(2)
            ]
            self.width = 2 * units
        if config.encoder_type != "bi":
            one_way_depth = depth - two_way_depth
            self.one_way = Stack(config, self.width, one_way_depth, one_way_depth - 1)
            self.width = units

    def encode(
        self, inputs: tf.Tensor, packing: Packing, dropout: Dropout
    ) -> tuple[tf.Tensor, list[State]]:
        """The memory [rows, width], and the states that the decoder's layers may start from."""
        states: list[State] = []
        if self.two_way:
            forward, backward = self.two_way
            ahead, ahead_states = forward.encode(inputs, packing, dropout)
            behind, behind_states = backward.encode(packing.reverse(inputs), packing, dropout)
            inputs = tf.concat([ahead, packing.reverse(behind)], axis=1)
            pairs = zip(ahead_states, behind_states, strict=True)
            states = behind_states if self.one_way else [state for pair in pairs for state in pair]
        if self.one_way:
            inputs, upper_states = self.one_way.encode(inputs, packing, dropout)
            states = states + upper_states
        if self._bridge == "backward":
            states = [behind_states[-1]] * self._decoder_depth
        return inputs, states
