"""The tutorial's three encoders, on packed sequences (see `kernels/packing.py`).

uni   one stack of cells that reads from left to right
bi    two stacks of half the depth that read in opposite directions, and never mix
gnmt  one layer in each direction, then a left-to-right stack (Wu et al. 2016, section 3.2)
"""

import tensorflow as tf

from nmt_nas.kernels.packing import Packing
from nmt_nas.kernels.products import dense
from nmt_nas.kernels.scan import scan
from nmt_nas.layers import cudnn_lstm
from nmt_nas.layers.cells import Cell, State, Weights
from nmt_nas.layers.dropout import Dropout
from nmt_nas.models.gnmt.config import ModelConfig
from nmt_nas.models.gnmt.parts import make_cell


class Stack(tf.keras.layers.Layer):
    """Layers of cells that read in one direction.

    With `config.residual`, each layer but the first adds its input to its output.
    """

    def __init__(self, config: ModelConfig, input_width: int, depth: int) -> None:
        super().__init__()
        input_widths = [input_width] + [config.num_units] * (depth - 1)
        self.cells = [make_cell(config, width) for width in input_widths]
        self._is_residual = config.residual

    def encode(
        self, inputs: tf.Tensor, packing: Packing, dropout: Dropout
    ) -> tuple[tf.Tensor, list[State]]:
        """Returns the top layer's outputs [rows, units], and each layer's final state."""
        final_states = []
        for layer, cell in enumerate(self.cells):
            outputs, final_state = _run_cell(cell, dropout(inputs), packing)
            final_states.append(final_state)
            if self._is_residual and layer > 0:
                outputs += inputs
            inputs = outputs
        return outputs, final_states


def _run_cell(cell: Cell, inputs: tf.Tensor, packing: Packing) -> tuple[tf.Tensor, State]:
    """Returns h after every step, [rows, units], and each sentence's last state."""
    if cudnn_lstm.takes(cell):
        return cudnn_lstm.read(cell, inputs, packing)

    def step(
        projected: tf.Tensor, state: State, weights: Weights, _: object
    ) -> tuple[State, State]:
        new_state = cell.step(weights, projected, state)
        return new_state, new_state

    input_kernel, weights = cell.read_weights()
    states = scan(
        step,
        packing,
        inputs=dense(inputs, input_kernel),
        state=cell.zero_state(tf.size(packing.lengths)),
        weights=weights,
        num_outputs=cell.num_states,
    )
    return states[-1], tuple(packing.last(part) for part in states)


class Encoder(tf.keras.layers.Layer):
    """The encoder that `config.encoder_type` names.

    Attributes:
      two_way: the forward and the backward stack, or nothing.
      one_way: the left-to-right stack, which is above those if there are any.
      width: the width of the outputs.
    """

    def __init__(self, config: ModelConfig, input_width: int) -> None:
        super().__init__()
        self._bridge = config.bridge
        self._decoder_depth = config.decoder_depth
        self.two_way: list[Stack] = []
        self.one_way: Stack | None = None
        self.width = input_width

        two_way_depth = {"uni": 0, "bi": config.encoder_depth // 2, "gnmt": 1}[config.encoder_type]
        if two_way_depth:
            self.two_way = [Stack(config, input_width, two_way_depth) for _ in range(2)]
            self.width = 2 * config.num_units
        if config.encoder_type != "bi":
            self.one_way = Stack(config, self.width, config.encoder_depth - two_way_depth)
            self.width = config.num_units

    def encode(
        self, inputs: tf.Tensor, packing: Packing, dropout: Dropout
    ) -> tuple[tf.Tensor, list[State]]:
        """Returns the outputs [rows, width], and the states that the decoder may start from."""
        outputs = inputs
        states: list[State] = []
        if self.two_way:
            forward, backward = self.two_way
            forward_outputs, forward_states = forward.encode(inputs, packing, dropout)
            backward_outputs, backward_states = backward.encode(
                packing.reverse(inputs), packing, dropout
            )
            outputs = tf.concat([forward_outputs, packing.reverse(backward_outputs)], axis=1)
            if self.one_way:  # The two directions count as one layer.
                states += backward_states
            else:  # They count as alternate layers.
                for pair in zip(forward_states, backward_states, strict=True):
                    states += pair
        if self.one_way:
            outputs, upper_states = self.one_way.encode(outputs, packing, dropout)
            states += upper_states
        if self._bridge == "backward":
            states = [backward_states[-1]] * self._decoder_depth
        return outputs, states
