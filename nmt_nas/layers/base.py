"""The base of our layers: named weights that can be read as plain tensors."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
import tensorflow as tf

from nmt_nas.kernels.products import dense

Part = TypeVar("Part", bound="Layer")


def count_parameters(weights: Mapping[str, tf.Variable]) -> int:
    return sum(math.prod(weight.shape) for weight in weights.values())


class Layer(tf.keras.layers.Layer):
    """A Keras layer that makes its weights when constructed, under the names of checkpoints.

    Attributes:
      named: every trainable weight by name, including those of the layer's parts.
      random_names: the names of the weights that start at random values.
    """

    def __init__(self) -> None:
        super().__init__()
        self.named: dict[str, tf.Variable] = {}
        self.random_names: list[str] = []

    def add_part(self, scope: str, layer: Part) -> Part:
        """Takes in the weights of a finished layer as `scope/name`, and returns that layer."""
        self.named.update({f"{scope}/{name}": weight for name, weight in layer.named.items()})
        self.random_names.extend(f"{scope}/{name}" for name in layer.random_names)
        return layer

    def named_weights(self) -> dict[str, tf.Variable]:
        """Returns the trainable weights, by the names that they have in a checkpoint."""
        return dict(self.named)

    def random_weights(self) -> dict[str, tf.Variable]:
        """Returns the weights that start at random values, by name."""
        return {name: self.named[name] for name in self.random_names}

    def add_random(self, name: str, shape: Sequence[int]) -> tf.Variable:
        """Adds a weight that is zero until `training.initializers.initialize` draws it."""
        self.random_names.append(name)
        return self.add_constant(name, shape, 0.0)

    def add_constant(
        self, name: str, shape: Sequence[int], value: float | np.ndarray
    ) -> tf.Variable:
        """Adds a trainable weight that starts at `value`: a number, or an array of its shape."""
        initializer = tf.keras.initializers.Constant(value)
        self.named[name] = self.add_weight(name, shape, initializer=initializer)
        return self.named[name]

    def read(self, name: str) -> tf.Tensor:
        """Reads a weight as a tensor, which is what the hand-written gradients take."""
        return tf.convert_to_tensor(self.named[name])

    def read_all(self) -> dict[str, tf.Tensor]:
        return {name: self.read(name) for name in self.named}


class Projection(Layer):
    """The linear map x·W, without a bias: [rows, input_width] to [rows, output_width]."""

    def __init__(self, input_width: int, output_width: int) -> None:
        super().__init__()
        self.kernel = self.add_random("kernel", [input_width, output_width])

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return dense(inputs, self.read("kernel"))
