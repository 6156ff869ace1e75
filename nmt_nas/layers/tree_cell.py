"""The recurrent cell that a tree describes (paper 1, section 2.1)."""

import tensorflow as tf

from nmt_nas.kernels.gradients import add, mul
from nmt_nas.kernels.products import Matrix
from nmt_nas.layers.cells import Cell, State, Weights
from nmt_nas.spaces.tree import Tree

COMBINERS = {"add": add, "mul": mul}
ACTIVATIONS = {"identity": lambda x: x, "tanh": tf.tanh, "sigmoid": tf.sigmoid, "relu": tf.nn.relu}


class TreeCell(Cell):
    """Block i of `kernel` is leaf i's W, and block i of `recurrent_kernel` its U."""

    def __init__(self, input_width: int, units: int, tree: Tree) -> None:
        super().__init__(input_width, units)
        self._tree = tree
        self.add_random("kernel", [input_width, tree.num_leaves * units])
        self.add_random("recurrent_kernel", [units, tree.num_leaves * units])

    def read_weights(self) -> tuple[tf.Tensor, Weights]:
        return self.read("kernel"), {"recurrent": Matrix(self.read("recurrent_kernel"))}

    def step(self, weights: Weights, projected: tf.Tensor, state: State) -> State:
        tree = self._tree
        old_c, h = state
        from_x = tf.split(projected, tree.num_leaves, axis=1)
        from_h = tf.split(weights["recurrent"](h), tree.num_leaves, axis=1)
        return tree.evaluate(
            lambda leaf: (from_x[leaf], from_h[leaf]),
            old_c,
            lambda name, left, right: COMBINERS[name](left, right),
            lambda name, value: ACTIVATIONS[name](value),
        )
