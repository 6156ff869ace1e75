"""The autoregressive LSTM controller (paper 1, section 2; sizes after Zoph and Le 2017)."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from nmt_nas.layers.base import Layer
from nmt_nas.layers.cells import LSTMCell
from nmt_nas.training.initializers import initialize

_UNITS = 35
_LAYERS = 2
_INIT_WEIGHT = 0.1  # Weights start uniform within ± this.
ABSENT = -1e9  # The logit of an option that a decision lacks.


class _Sampling(NamedTuple):
    """What one step of sampling hands to the next."""

    states: Any
    logits: tf.Tensor  # [batch, options]
    token: tf.Tensor  # [batch]
    choice: tf.Tensor  # [batch]


class Controller(Layer):
    """A policy that makes a sequence of decisions, each among its own number of options.

    Each step reads a token for the last choice, and gives logits for the next decision. Token 0
    starts a sequence. Every other token stands for one option of one decision.

    Attributes:
      first_tokens: [decisions], the token of each decision's option 0.
    """

    def __init__(self, option_counts: Sequence[int], seed: int) -> None:
        super().__init__()
        counts = np.array(option_counts)
        self.num_decisions = len(counts)
        self.most_options = int(counts.max())
        self.num_tokens = 1 + int(counts.sum())
        self.first_tokens = (1 + np.cumsum(counts) - counts).astype(np.int32)

        # Each decision has its own output layer, or head. One more head, with a single option,
        # follows the last decision, for the step that ends an episode.
        num_heads = self.num_decisions + 1
        self._head_after_token = np.repeat(np.arange(num_heads), [1, *counts]).astype(np.int32)
        has_option = np.arange(self.most_options) < np.append(counts, 1)[:, None]
        self._option_mask = np.where(has_option, 0, ABSENT).astype(np.float32)

        self.add_random("embedding", [self.num_tokens, _UNITS])
        self.add_random("head_kernels", [num_heads, _UNITS, self.most_options])
        self.add_constant("head_biases", [num_heads, self.most_options], 0.0)
        self._cells = [LSTMCell(_UNITS, _UNITS) for _ in range(_LAYERS)]
        initialize(self._by_full_name(Layer.random_weights), seed, "uniform", _INIT_WEIGHT)

    def named_weights(self) -> dict[str, tf.Variable]:
        return self._by_full_name(Layer.named_weights)

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        """Computes the logits [batch, steps, options] that follow tokens [batch, steps]."""

        def read(last: Any, token: tf.Tensor) -> Any:
            states, _ = last
            return self._step(token, states)

        _, logits = tf.scan(read, tf.transpose(tokens), self._start(tf.shape(tokens)[0]))
        return tf.transpose(logits, [1, 0, 2])

    def sample(self, uniforms: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Makes every decision in turn, from uniform draws [decisions, batch, options].

        Returns the choices [decisions, batch], and their logits [decisions, batch, options].
        """

        def choose(last: _Sampling, inputs: Any) -> _Sampling:
            noise, first_token = inputs
            states, logits = self._step(last.token, last.states)
            choice = tf.argmax(logits + noise, axis=1, output_type=tf.int32)
            return _Sampling(states, logits, first_token + choice, choice)

        # The largest of logits plus Gumbel noise is a draw from their softmax.
        gumbel_noise = -tf.math.log(-tf.math.log(uniforms))
        inputs = (gumbel_noise, tf.constant(self.first_tokens))
        batch_size = uniforms.shape[1]
        zeros = tf.zeros([batch_size], tf.int32)
        states, logits = self._start(batch_size)
        steps = tf.scan(choose, inputs, _Sampling(states, logits, token=zeros, choice=zeros))
        return steps.choice, steps.logits

    def _by_full_name(
        self, weights_of: Callable[[Layer], dict[str, tf.Variable]]
    ) -> dict[str, tf.Variable]:
        """Collects this layer's own weights under `0/`, and its cells' under `1/` and so on."""
        return {
            f"{index}/{name}": weight
            for index, layer in enumerate([self, *self._cells])
            for name, weight in weights_of(layer).items()
        }

    def _start(self, batch_size: tf.Tensor) -> tuple[Any, tf.Tensor]:
        """Returns zeros in the shape of `_step`'s results."""
        states = [list(cell.zero_state(batch_size)) for cell in self._cells]
        return states, tf.zeros([batch_size, self.most_options])

    def _step(self, tokens: tf.Tensor, states: Any) -> tuple[Any, tf.Tensor]:
        """Reads tokens [batch], and returns the cells' new states and logits [batch, options]."""
        output = tf.gather(self.read("embedding"), tokens)
        new_states = []
        for cell, state in zip(self._cells, states, strict=True):
            output, new_state = cell(output, state)
            new_states.append(new_state)

        heads = tf.gather(self._head_after_token, tokens)
        kernels = tf.gather(self.read("head_kernels"), heads)
        biases = tf.gather(self.read("head_biases") + self._option_mask, heads)
        logits = tf.linalg.matvec(kernels, output, transpose_a=True) + biases
        return new_states, logits
