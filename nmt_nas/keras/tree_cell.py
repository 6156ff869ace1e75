"""A tree cell (paper 1, section 2.1) for `tf.keras.layers.RNN`."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from nmt_nas.layers.tree_cell import tree_step
from nmt_nas.spaces.tree import Tree


@tf.keras.utils.register_keras_serializable("nmt_nas")
class TreeCell(tf.keras.layers.Layer):
    """The recurrent cell that the string `cell` describes. Its state is [c, h].

    With `cell="nascell"` it equals `tfa.rnn.NASCell`, whose weights have the same layout.
    """

    def __init__(
        self,
        units: int,
        cell: str,
        kernel_initializer: Any = "glorot_uniform",
        recurrent_initializer: Any = "glorot_uniform",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.cell = cell
        self.state_size = [units, units]
        self.output_size = units
        self._tree = Tree.parse(cell)
        self._kernel_initializer = tf.keras.initializers.get(kernel_initializer)
        self._recurrent_initializer = tf.keras.initializers.get(recurrent_initializer)

    def build(self, input_shape: Sequence[int]) -> None:
        columns = self._tree.num_leaves * self.units
        self.recurrent_kernel = self.add_weight(
            "recurrent_kernel", [self.units, columns], initializer=self._recurrent_initializer
        )
        self.kernel = self.add_weight(
            "kernel", [input_shape[-1], columns], initializer=self._kernel_initializer
        )
        super().build(input_shape)

    def call(self, inputs: tf.Tensor, states: Sequence[tf.Tensor]) -> tuple[tf.Tensor, Any]:
        c, h = states
        from_x = tf.matmul(inputs, self.kernel)
        new_c, new_h = tree_step(self._tree, from_x, tf.matmul(h, self.recurrent_kernel), c)
        return new_h, [new_c, new_h]

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "units": self.units,
            "cell": self.cell,
            "kernel_initializer": tf.keras.initializers.serialize(self._kernel_initializer),
            "recurrent_initializer": tf.keras.initializers.serialize(self._recurrent_initializer),
        }
