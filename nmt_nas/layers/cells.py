"""The tutorial's recurrent cells, with its weight layouts.

`add` and `mul` are + and *, and a `Matrix` is called to multiply by it: `Matrix(U)(h)` is h·U.
"""

import abc
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from nmt_nas.kernels.gradients import add, mul
from nmt_nas.kernels.products import Matrix
from nmt_nas.layers.base import Layer

State = tuple[tf.Tensor, ...]  # [batch, units] each. The last is h, the cell's output.
Weights = dict[str, Any]  # Tensors and matrices, by name.


class Cell(Layer, abc.ABC):
    """A recurrent cell in two parts, so that x·W can be computed for all steps at once."""

    num_states = 2

    def __init__(self, input_width: int, units: int) -> None:
        super().__init__()
        self.input_width = input_width
        self.units = units
        self.state_size = [units] * self.num_states

    @abc.abstractmethod
    def read_weights(self) -> tuple[tf.Tensor, Weights]:
        """Returns the input kernel W, [input_width, any width], and the weights of `step`."""

    @abc.abstractmethod
    def step(self, weights: Weights, projected: tf.Tensor, state: State) -> State:
        """Computes the new state. `projected` is x·W, the input times the input kernel."""

    def zero_state(self, batch_size: tf.Tensor) -> State:
        zeros = tf.zeros([batch_size, self.units])
        return (zeros,) * self.num_states

    def call(self, inputs: tf.Tensor, states: Sequence[tf.Tensor]) -> tuple[tf.Tensor, Any]:
        """Takes one step and returns the output and the state, as `tf.keras.layers.RNN` expects."""
        input_kernel, weights = self.read_weights()
        state = self.step(weights, tf.matmul(inputs, input_kernel), tuple(states))
        return state[-1], list(state)

    def _split_kernel(self, name: str) -> list[tf.Tensor]:
        """Cuts a kernel for [x, h] into W, its rows for x, and U, its rows for h."""
        return list(tf.split(self.read(name), [self.input_width, self.units]))


class LSTMCell(Cell):
    """The LSTM (Hochreiter and Schmidhuber 1997), with a forget gate and no peepholes.

    i, j, f, o = x·W + h·U + b
    c' = c * sigmoid(f + forget_bias) + sigmoid(i) * tanh(j)
    h' = tanh(c') * sigmoid(o)
    """

    def __init__(self, input_width: int, units: int, forget_bias: float = 1.0) -> None:
        super().__init__(input_width, units)
        self._forget_bias = forget_bias
        self.add_random("kernel", [input_width + units, 4 * units])
        self.add_constant("bias", [4 * units], 0.0)

    def read_weights(self) -> tuple[tf.Tensor, Weights]:
        input_kernel, recurrent_kernel = self._split_kernel("kernel")
        # The forget bias joins f's share of b once, instead of at every step.
        bias = self.read("bias") + tf.repeat([0.0, 0.0, self._forget_bias, 0.0], self.units)
        return input_kernel, {"recurrent": Matrix(recurrent_kernel), "bias": bias}

    def step(self, weights: Weights, projected: tf.Tensor, state: State) -> State:
        c, h = state
        gates = tf.nn.bias_add(add(projected, weights["recurrent"](h)), weights["bias"])
        i, j, f, o = tf.split(gates, 4, axis=1)
        new_c = add(mul(c, tf.sigmoid(f)), mul(tf.sigmoid(i), tf.tanh(j)))
        new_h = mul(tf.tanh(new_c), tf.sigmoid(o))
        return new_c, new_h


class LayerNormLSTMCell(Cell):
    """An LSTM without b, in which each gate and the new c are normalised (Ba et al. 2016)."""

    _EPSILON = 1e-12

    def __init__(self, input_width: int, units: int, forget_bias: float = 1.0) -> None:
        super().__init__(input_width, units)
        self._forget_bias = forget_bias
        self.add_random("kernel", [input_width + units, 4 * units])
        for name in ("input", "transform", "forget", "output", "state"):
            self.add_constant(f"{name}/gamma", [units], 1.0)
            self.add_constant(f"{name}/beta", [units], 0.0)

    def read_weights(self) -> tuple[tf.Tensor, Weights]:
        input_kernel, recurrent_kernel = self._split_kernel("kernel")
        norms = {name: self.read(name) for name in self.named if name != "kernel"}
        return input_kernel, {"recurrent": Matrix(recurrent_kernel), **norms}

    def step(self, weights: Weights, projected: tf.Tensor, state: State) -> State:
        def normalize(name: str, values: tf.Tensor) -> tf.Tensor:
            mean, variance = tf.nn.moments(values, axes=[1], keepdims=True)
            standardized = (values - mean) * tf.math.rsqrt(variance + self._EPSILON)
            return standardized * weights[f"{name}/gamma"] + weights[f"{name}/beta"]

        c, h = state
        i, j, f, o = tf.split(add(projected, weights["recurrent"](h)), 4, axis=1)
        i = normalize("input", i)
        j = normalize("transform", j)
        f = normalize("forget", f)
        o = normalize("output", o)
        new_c = add(mul(c, tf.sigmoid(f + self._forget_bias)), mul(tf.sigmoid(i), tf.tanh(j)))
        new_c = normalize("state", new_c)
        new_h = mul(tf.tanh(new_c), tf.sigmoid(o))
        return new_c, new_h


class GRUCell(Cell):
    """The gated recurrent unit (Cho et al. 2014, section 2.3).

    reset, update = sigmoid(x·W_g + b_g + h·U_g)
    candidate = tanh(x·W_c + b_c + (reset * h)·U_c)
    h' = update * h + (1 - update) * candidate
    """

    num_states = 1

    def __init__(self, input_width: int, units: int) -> None:
        super().__init__(input_width, units)
        self.add_random("gates/kernel", [input_width + units, 2 * units])
        self.add_constant("gates/bias", [2 * units], 1.0)
        self.add_random("candidate/kernel", [input_width + units, units])
        self.add_constant("candidate/bias", [units], 0.0)

    def read_weights(self) -> tuple[tf.Tensor, Weights]:
        gates_input, gates_recurrent = self._split_kernel("gates/kernel")
        candidate_input, candidate_recurrent = self._split_kernel("candidate/kernel")
        weights = {
            "gates": Matrix(gates_recurrent),
            "candidate": Matrix(candidate_recurrent),
            "bias": tf.concat([self.read("gates/bias"), self.read("candidate/bias")], axis=0),
        }
        return tf.concat([gates_input, candidate_input], axis=1), weights

    def step(self, weights: Weights, projected: tf.Tensor, state: State) -> State:
        (h,) = state
        from_x = tf.nn.bias_add(projected, weights["bias"])
        gates_from_x, candidate_from_x = tf.split(from_x, [2 * self.units, self.units], axis=1)
        gates = tf.sigmoid(add(gates_from_x, weights["gates"](h)))
        reset, update = tf.split(gates, 2, axis=1)
        candidate = tf.tanh(add(candidate_from_x, weights["candidate"](mul(reset, h))))
        new_h = add(mul(update, h), mul(1.0 - update, candidate))
        return (new_h,)
