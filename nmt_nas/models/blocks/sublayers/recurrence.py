"""`rnn`: a recurrent cell reads the sentence, and a projection of its h is the result.

In the encoder, two cells of half the width read in opposite directions.
"""

import dataclasses
from collections.abc import Sequence
from typing import Self

import tensorflow as tf

from nmt_nas.errors import InputError
from nmt_nas.kernels.activations import clip
from nmt_nas.kernels.gradients import take_rows
from nmt_nas.kernels.nests import Nest
from nmt_nas.kernels.packing import Packing
from nmt_nas.kernels.products import dense
from nmt_nas.kernels.scan import scan
from nmt_nas.layers import cudnn_lstm
from nmt_nas.layers.cells import Cell, GRUCell, LSTMCell, State, Weights
from nmt_nas.layers.tree_cell import TreeCell
from nmt_nas.models.blocks.sublayer import Branch, Pass, Place, Step, Sublayer
from nmt_nas.models.costs import cell_cost
from nmt_nas.spaces.tree import Tree
from nmt_nas.training.cost import Cost, Load

_BUILT_IN_CELLS = {"lstm": LSTMCell, "gru": GRUCell}
_USUAL_CELL = "lstm"
_NASCELL = Tree.parse("nascell").canonical()
# Many trees multiply their state by itself, and it or its gradient would soon overflow. A tree that
# stays within these bounds computes just what the paper says.
_TREE_STATE_BOUND = 4.0
_TREE_GRADIENT_BOUND = 1e3


@dataclasses.dataclass(frozen=True)
class Recurrence(Sublayer):
    """Its option is the cell: lstm, gru, nascell, or a tree with full stops for its commas."""

    cell: str | Tree = _USUAL_CELL

    @classmethod
    def parse(cls, options: Sequence[str], place: Place) -> Self:
        if len(options) > 1:
            raise InputError("It takes one cell: lstm, gru, nascell or a tree.")
        name = options[0] if options else _USUAL_CELL
        if name in _BUILT_IN_CELLS:
            return cls(name)
        return cls(Tree.parse(name.replace(".", ",")).canonical())

    def options(self) -> list[str]:
        if self.cell == _USUAL_CELL:
            return []
        return ["nascell" if self.cell == _NASCELL else str(self.cell).replace(",", ".")]

    def build(self, place: Place) -> Branch:
        return _Branch(self, place)

    def cost(self, place: Place, load: Load) -> Cost:
        tokens = place.tokens(load)
        directions = 1 if place.is_decoder else 2
        units = place.width // directions
        cells = directions * cell_cost(self.cell, tokens, place.width, units, place.length(load))
        return cells + Cost.of_projection(tokens, place.width, place.width)


class _BoundedTreeCell(TreeCell):
    def step(self, weights: Weights, projected: tf.Tensor, state: State) -> State:
        new_state = super().step(weights, projected, state)
        return tuple(clip(part, _TREE_STATE_BOUND, _TREE_GRADIENT_BOUND) for part in new_state)


class _Branch(Branch):
    def __init__(self, sublayer: Recurrence, place: Place) -> None:
        super().__init__()
        directions = ["forward"] if place.is_decoder else ["forward", "backward"]
        units = place.width // len(directions)
        self._cells: list[Cell] = []
        for direction in directions:
            cell: Cell
            if isinstance(sublayer.cell, Tree):
                cell = _BoundedTreeCell(place.width, units, sublayer.cell)
            else:
                cell = _BUILT_IN_CELLS[sublayer.cell](place.width, units)
            self._cells.append(self.add_part(direction, cell))
        self._join = self.add_part("output", place.projection(units * len(directions), place.width))

    def full_pass(self, rows: tf.Tensor, context: Pass) -> tf.Tensor:
        packing, to_time_order, from_time_order = context.layout.by_time
        inputs = take_rows(rows, to_time_order)
        outputs = _read(self._cells[0], inputs, packing)
        if len(self._cells) > 1:
            backwards = _read(self._cells[1], packing.reverse(inputs), packing)
            outputs = tf.concat([outputs, packing.reverse(backwards)], axis=1)
        return self._join(take_rows(outputs, from_time_order))

    def first_cache(self, batch_size: tf.Tensor) -> Nest:
        """The cache is the cell's state."""
        return self._cells[0].zero_state(batch_size)

    def step(self, rows: tf.Tensor, context: Step) -> tuple[tf.Tensor, Nest]:
        output, state = self._cells[0](rows, context.cache)
        return self._join(output), tuple(state)


def _read(cell: Cell, inputs: tf.Tensor, packing: Packing) -> tf.Tensor:
    """Gives the cell's h after every step: [rows, units]."""
    if cudnn_lstm.takes(cell):
        return cudnn_lstm.read(cell, inputs, packing)[0]

    def step(
        projected: tf.Tensor, state: State, weights: Weights, _: object
    ) -> tuple[State, State]:
        new_state = cell.step(weights, projected, state)
        return new_state[-1:], new_state

    input_kernel, weights = cell.read_weights()
    projected = dense(inputs, input_kernel)
    start = cell.zero_state(tf.size(packing.lengths))
    return scan(step, packing, inputs=projected, state=start, weights=weights, num_outputs=1)[0]
