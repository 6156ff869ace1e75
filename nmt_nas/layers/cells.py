"""The tutorial's recurrent cells, with its weight layouts."""

import abc
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from nmt_nas.kernels.gradients import add, mul
from nmt_nas.kernels.products import Matrix
from nmt_nas.layers.base import Layer

State = tuple[tf.Tensor, ...]  # [batch, units] each. The last is h, the cell's output.
Weights = dict[str, Any]


class Cell(Layer, abc.ABC):
    """A cell in two parts, so that the input's product can be taken for all steps at once."""

    num_states = 2

    def __init__(self, input_width: int, units: int) -> None:
        super().__init__()
        self.input_width, self.units = input_width, units
        self.state_size = [units] * self.num_states

    @abc.abstractmethod
    def read_weights(self) -> tuple[tf.Tensor, Weights]:
        """The input kernel, and what `step` needs."""

    @abc.abstractmethod
    def step(self, weights: Weights, projected: tf.Tensor, state: State) -> State:
        """The new state. `projected` is the input times the input kernel."""

    def zero_state(self, batch_size: tf.Tensor) -> State:
        return (tf.zeros([batch_size, self.units]),) * self.num_states

    def call(self, inputs: tf.Tensor, states: Sequence[tf.Tensor]) -> tuple[tf.Tensor, Any]:
        """One step, as `tf.keras.layers.RNN` expects."""
        kernel, weights = self.read_weights()
        state = self.step(weights, tf.matmul(inputs, kernel), tuple(states))
        return state[-1], list(state)

    def _split_kernel(self, name: str) -> list[tf.Tensor]:
        """The rows for the input, and those for h."""
        return list(tf.split(self.read(name), [self.input_width, self.units]))


class LSTMCell(Cell):
    def __init__(self, input_width: int, units: int, forget_bias: float = 1.0) -> None:
        super().__init__(input_width, units)
        self._forget_bias = forget_bias
        self.add_random("kernel", [input_width + units, 4 * units])
        self.add_constant("bias", [4 * units], 0.0)

    def read_weights(self) -> tuple[tf.Tensor, Weights]:
        kernel, recurrent = self._split_kernel("kernel")
        bias = self.read("bias") + tf.repeat([0.0, 0.0, self._forget_bias, 0.0], self.units)
        return kernel, {"recurrent": Matrix(recurrent), "bias": bias}

    def step(self, weights: Weights, projected: tf.Tensor, state: State) -> State:
        c, h = state
        gates = tf.nn.bias_add(add(projected, weights["recurrent"](h)), weights["bias"])
        i, j, f, o = tf.split(gates, 4, axis=1)
        c = add(mul(c, tf.sigmoid(f)), mul(tf.sigmoid(i), tf.tanh(j)))
        return c, mul(tf.tanh(c), tf.sigmoid(o))


class LayerNormLSTMCell(Cell):
    _GATES = ("input", "transform", "forget", "output")

    def __init__(self, input_width: int, units: int, forget_bias: float = 1.0) -> None:
        super().__init__(input_width, units)
        self._forget_bias = forget_bias
        self.add_random("kernel", [input_width + units, 4 * units])
        for name in (*self._GATES, "state"):
            self.add_constant(f"{name}/gamma", [units], 1.0)
            self.add_constant(f"{name}/beta", [units], 0.0)

    def read_weights(self) -> tuple[tf.Tensor, Weights]:
        kernel, recurrent = self._split_kernel("kernel")
        norms = {name: self.read(name) for name in self.named if name != "kernel"}
        return kernel, {"recurrent": Matrix(recurrent), **norms}

    def step(self, weights: Weights, projected: tf.Tensor, state: State) -> State:
        def normalize(name: str, values: tf.Tensor) -> tf.Tensor:
            mean, variance = tf.nn.moments(values, axes=[1], keepdims=True)
            standard = (values - mean) * tf.math.rsqrt(variance + 1e-12)
            return standard * weights[f"{name}/gamma"] + weights[f"{name}/beta"]

        c, h = state
        gates = tf.split(add(projected, weights["recurrent"](h)), 4, axis=1)
        i, j, f, o = map(normalize, self._GATES, gates)
        c = add(mul(c, tf.sigmoid(f + self._forget_bias)), mul(tf.sigmoid(i), tf.tanh(j)))
        c = normalize("state", c)
        return c, mul(tf.tanh(c), tf.sigmoid(o))


class GRUCell(Cell):
    num_states = 1

    def __init__(self, input_width: int, units: int) -> None:
        super().__init__(input_width, units)
        self.add_random("gates/kernel", [input_width + units, 2 * units])
        self.add_constant("gates/bias", [2 * units], 1.0)
        self.add_random("candidate/kernel", [input_width + units, units])
        self.add_constant("candidate/bias", [units], 0.0)

    def read_weights(self) -> tuple[tf.Tensor, Weights]:
        gates_kernel, gates = self._split_kernel("gates/kernel")
        candidate_kernel, candidate = self._split_kernel("candidate/kernel")
        bias = tf.concat([self.read("gates/bias"), self.read("candidate/bias")], axis=0)
        weights = {"gates": Matrix(gates), "candidate": Matrix(candidate), "bias": bias}
        return tf.concat([gates_kernel, candidate_kernel], axis=1), weights

    def step(self, weights: Weights, projected: tf.Tensor, state: State) -> State:
        (h,) = state
        biased = tf.nn.bias_add(projected, weights["bias"])
        gates, candidate = tf.split(biased, [2 * self.units, self.units], axis=1)
        reset, update = tf.split(tf.sigmoid(add(gates, weights["gates"](h))), 2, axis=1)
        candidate = tf.tanh(add(candidate, weights["candidate"](mul(reset, h))))
        return (add(mul(update, h), mul(1.0 - update, candidate)),)
