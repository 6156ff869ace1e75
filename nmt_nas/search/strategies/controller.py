"""The autoregressive LSTM controller (paper 1, section 2; sizes after Zoph and Le 2017)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from nmt_nas.layers.base import Layer
from nmt_nas.layers.cells import LSTMCell
from nmt_nas.training.initializers import initialize

_UNITS, _LAYERS, _INIT_WEIGHT = 35, 2, 0.1
ABSENT = -1e9  # The logit of an option that a decision lacks.


class Controller(Layer):
    """Each step reads a token for the last choice, and gives logits for the next decision.

    Token 0 starts a sequence. Every other token stands for one option of one decision.
    """

    def __init__(self, option_counts: Sequence[int], seed: int) -> None:
        super().__init__()
        counts = np.array(option_counts)
        self.num_decisions, self.most_options = len(counts), int(counts.max())
        self.num_tokens = 1 + int(counts.sum())
        self.first_tokens = (1 + np.cumsum(counts) - counts).astype(np.int32)
        # One more position follows the last decision, for the step that ends an episode.
        positions = np.repeat(np.arange(len(counts) + 1), [1, *counts])
        self._position_after = positions.astype(np.int32)
        present = np.arange(self.most_options) < np.append(counts, 1)[:, None]
        self._absent = np.where(present, 0, ABSENT).astype(np.float32)

        self.add_random("embedding", [self.num_tokens, _UNITS])
        self.add_random("head_kernels", [len(present), _UNITS, self.most_options])
        self.add_constant("head_biases", present.shape, 0.0)
        self._cells = [LSTMCell(_UNITS, _UNITS) for _ in range(_LAYERS)]
        for index, layer in enumerate([self, *self._cells]):
            drawn = {f"{index}/{name}": layer.named[name] for name in layer.random_names}
            initialize(drawn, seed, "uniform", _INIT_WEIGHT)

    def named_weights(self) -> dict[str, tf.Variable]:
        layers = enumerate([self, *self._cells])
        return {
            f"{i}/{name}": weight for i, layer in layers for name, weight in layer.named.items()
        }

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        """Logits [batch, steps, options] after each of tokens [batch, steps]."""
        steps = tf.transpose(tokens)
        _, logits = tf.scan(
            lambda last, token: self._step(token, last[0]), steps, self._start(tf.shape(tokens)[0])
        )
        return tf.transpose(logits, [1, 0, 2])

    def sample(self, uniforms: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Choices [decisions, batch] and logits, from uniform draws [decisions, batch, options]."""

        def choose(last: Any, inputs: Any) -> Any:
            (state, _), token, _ = last
            gumbel, first_token = inputs
            state, logits = self._step(token, state)
            choice = tf.argmax(logits + gumbel, axis=1, output_type=tf.int32)
            return (state, logits), first_token + choice, choice

        inputs = (-tf.math.log(-tf.math.log(uniforms)), tf.constant(self.first_tokens))
        batch_size = uniforms.shape[1]
        zero = tf.zeros([batch_size], tf.int32)
        (_, logits), _, choices = tf.scan(choose, inputs, (self._start(batch_size), zero, zero))
        return choices, logits

    def _start(self, batch_size: tf.Tensor) -> tuple[Any, tf.Tensor]:
        states = [list(cell.zero_state(batch_size)) for cell in self._cells]
        return states, tf.zeros([batch_size, self.most_options])

    def _step(self, tokens: tf.Tensor, states: Any) -> tuple[Any, tf.Tensor]:
        output, new_states = tf.gather(self.read("embedding"), tokens), []
        for cell, state in zip(self._cells, states, strict=True):
            output, state = cell(output, state)
            new_states.append(state)
        positions = tf.gather(self._position_after, tokens)
        kernels = tf.gather(self.read("head_kernels"), positions)
        biases = tf.gather(self.read("head_biases") + self._absent, positions)
        return new_states, tf.linalg.matvec(kernels, output, transpose_a=True) + biases
