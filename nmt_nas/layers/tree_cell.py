"""The recurrent cell that a tree describes (paper 1, section 2.1).

Leaf i takes x·W_i and h·U_i, and every other node takes the values of its two children. A node
combines its two operands and applies an activation. The root gives the new h. One node's value is
also combined with the old c, and one node's value before its activation is the new c.
`Tree.evaluate` walks the nodes, and this file gives it the tensors and the ops.
"""

import tensorflow as tf

from nmt_nas.kernels.gradients import add, mul
from nmt_nas.kernels.products import Matrix
from nmt_nas.layers.cells import Cell, State, Weights
from nmt_nas.spaces.tree import Tree

COMBINERS = {"add": add, "mul": mul}
ACTIVATIONS = {"identity": lambda x: x, "tanh": tf.tanh, "sigmoid": tf.sigmoid, "relu": tf.nn.relu}


class TreeCell(Cell):
    """A tree's cell. Block i of the columns of `kernel` is W_i, and of `recurrent_kernel` U_i."""

    def __init__(self, input_width: int, units: int, tree: Tree) -> None:
        super().__init__(input_width, units)
        self._tree = tree
        self.add_random("kernel", [input_width, tree.num_leaves * units])
        self.add_random("recurrent_kernel", [units, tree.num_leaves * units])

    def read_weights(self) -> tuple[tf.Tensor, Weights]:
        return self.read("kernel"), {"recurrent": Matrix(self.read("recurrent_kernel"))}

    def step(self, weights: Weights, projected: tf.Tensor, state: State) -> State:
        c, h = state
        return tree_step(self._tree, projected, weights["recurrent"](h), c)


def tree_step(tree: Tree, from_x: tf.Tensor, from_h: tf.Tensor, c: tf.Tensor) -> State:
    """Gives the new c and h. `from_x` is x·W and `from_h` is h·U, each [batch, leaves × units]."""
    x_by_leaf = tf.split(from_x, tree.num_leaves, axis=1)  # x·W_i
    h_by_leaf = tf.split(from_h, tree.num_leaves, axis=1)  # h·U_i
    new_c, new_h = tree.evaluate(
        leaf=lambda i: (x_by_leaf[i], h_by_leaf[i]),
        old_c=c,
        combine=lambda name, left, right: COMBINERS[name](left, right),
        activate=lambda name, value: ACTIVATIONS[name](value),
    )
    return new_c, new_h
