"""The base of our layers: named weights that can be read as plain tensors."""

from collections.abc import Sequence

import tensorflow as tf

from nmt_nas.layers.products import dense


class Layer(tf.keras.layers.Layer):
    """Makes its weights when constructed, under the names that checkpoints use."""

    def __init__(self) -> None:
        super().__init__()
        self.named: dict[str, tf.Variable] = {}
        self.random_names: list[str] = []

    def add_random(self, name: str, shape: Sequence[int]) -> tf.Variable:
        """Zero until `training.initializers.initialize` draws it."""
        self.random_names.append(name)
        return self.add_constant(name, shape, 0.0)

    def add_constant(self, name: str, shape: Sequence[int], value: float) -> tf.Variable:
        initializer = tf.keras.initializers.Constant(value)
        self.named[name] = self.add_weight(name, shape, initializer=initializer)
        return self.named[name]

    def read(self, name: str) -> tf.Tensor:
        return tf.convert_to_tensor(self.named[name])

    def read_all(self) -> dict[str, tf.Tensor]:
        return {name: self.read(name) for name in self.named}


class Projection(Layer):
    """x·W, without a bias."""

    def __init__(self, input_width: int, output_width: int) -> None:
        super().__init__()
        self.kernel = self.add_random("kernel", [input_width, output_width])

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return dense(inputs, self.read("kernel"))
