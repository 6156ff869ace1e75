"""The attention score that a stack program describes (paper 1, section 2.2).

A program combines a key k and a query q into one vector, and the score is that vector's sum. This
file gives each op its meaning and its weights. `ProgramSchedule` decides when each is computed.
"""

import functools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from nmt_nas import plugins
from nmt_nas.kernels.products import Matrix, project
from nmt_nas.kernels.program_schedule import (
    KeyMask,
    PreparedKeys,
    ProgramSchedule,
    StepWeights,
    WeightKey,
)
from nmt_nas.layers.attention import NamedWeights, Scorer
from nmt_nas.spaces import expression
from nmt_nas.spaces.stack import Program

# The built-in ops that have no weights.
OPS = {
    "add": tf.add,
    "mul": tf.multiply,
    "sigmoid": tf.sigmoid,
    "tanh": tf.tanh,
    "relu": tf.nn.relu,
    "reduce": functools.partial(tf.reduce_sum, axis=-1, keepdims=True),
}
_CONV_SIZE = 3  # The number of neighbouring keys that `conv` reads.


class ProgramScorer(Scorer):
    """Scores keys and queries of `units` each by a program.

    Attributes:
      weight_names: each weight's name, by its kind and the position of its op in the program.
    """

    def __init__(self, units: int, program: Program) -> None:
        super().__init__()
        self._schedule = schedule_of(program, units)
        self.is_pairwise = self._schedule.is_pairwise
        self.weight_names: dict[WeightKey, str] = {}
        for key, (name, shape) in weight_layout(program, units).items():
            self.weight_names[key] = name
            if key[0] == "depthwise":
                self.add_constant(name, shape, first_taps(units))
            else:
                self.add_random(name, shape)

    def prepare(
        self, named: NamedWeights, keys: tf.Tensor, lengths: tf.Tensor
    ) -> tuple[StepWeights, PreparedKeys]:
        weights = {key: named[name] for key, name in self.weight_names.items()}
        mask: KeyMask = ()
        if any(kind == "depthwise" for kind, _ in weights):
            mask = tf.sequence_mask(lengths, tf.shape(keys)[1], tf.float32)[:, None, :, None]
        return self._schedule.prepare(weights, keys, mask)

    def score(self, weights: StepWeights, prepared: PreparedKeys, queries: tf.Tensor) -> tf.Tensor:
        return self._schedule.score(weights, prepared, queries)


def schedule_of(program: Program, units: int) -> ProgramSchedule:
    return ProgramSchedule(program.root, units, functools.partial(_apply_op, units))


def weight_layout(program: Program, units: int) -> dict[WeightKey, tuple[str, list[int]]]:
    """Gives each weight's name and shape, by its kind and the position of its op."""
    layout: dict[WeightKey, tuple[str, list[int]]] = {}
    # Numbered in canonical order, so that programs of one canonical form share a layout.
    for number, position in enumerate(expression.matrices(program.root)):
        layout["linear", position] = (f"linear_{number}/kernel", [units, units])
        # `conv` is separable (section 2.3): a depthwise convolution, then a `linear`.
        if program.ops[position] == "conv":
            layout["depthwise", position] = (f"linear_{number}/depthwise", [_CONV_SIZE, units])
    return layout


def first_taps(units: int) -> np.ndarray:
    """Gives the depthwise kernel with which `conv` starts: each key reads only itself.

    Random taps would blur a query's match with one key over its neighbours, and a small reader
    does not learn to undo that.
    """
    taps = np.zeros([_CONV_SIZE, units], np.float32)
    taps[_CONV_SIZE // 2] = 1
    return taps


def _apply_op(
    units: int,
    op: str,
    arguments: Sequence[tf.Tensor],
    weight: Matrix | tf.Tensor | None,
    mask: KeyMask,
) -> tf.Tensor:
    """Computes one op, on values that broadcast to [batch, queries, source, units]."""
    if op == "linear":
        return project(arguments[0], weight)
    if op == "depthwise":
        # The mask keeps padding out, and also repeats a value of the query for every key.
        kernel = tf.reshape(weight, [1, _CONV_SIZE, -1, 1])
        return tf.nn.depthwise_conv2d(arguments[0] * mask, kernel, [1, 1, 1, 1], "SAME")
    if op == "spread":  # Repeats a scalar to make a vector.
        return arguments[0] * tf.ones([units])
    if op in OPS:
        return OPS[op](*arguments)
    return plugins.OPS[op].function(*arguments)
