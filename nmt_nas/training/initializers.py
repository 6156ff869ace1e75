"""Initial weights as a function of a seed and the weight's name."""

import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_TRUNCATED_DEVIATION = 0.87962566103423978  # Of a standard normal cut at ±2.


def initialize(
    variables: Mapping[str, Any],
    seed: int,
    op: str = "glorot_uniform",
    weight: float = 0.0,
    gain: float = 1.0,
) -> None:
    """Sets each variable to `gain` times its `initial_value`."""
    for name, variable in variables.items():
        variable.assign(gain * initial_value(name, variable.shape, seed, op, weight))


def initial_value(name: str, shape: Sequence[int], seed: int, op: str, weight: float) -> np.ndarray:
    """Draws a weight's first value.

    `op` is "uniform", within ±`weight`, or "glorot_uniform" or "glorot_normal", whose variance is
    2 / (inputs + outputs) (Glorot and Bengio 2010).
    """
    random = np.random.default_rng([seed, zlib.crc32(name.encode())])
    glorot_variance = 2 / (shape[0] + shape[-1])
    if op == "glorot_normal":
        values = _truncated_normal(random, shape)
        values *= math.sqrt(glorot_variance) / _TRUNCATED_DEVIATION
    else:
        limit = weight if op == "uniform" else math.sqrt(3 * glorot_variance)
        values = random.uniform(-limit, limit, tuple(shape))
    return values.astype(np.float32)


def _truncated_normal(random: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    """Draws from a standard normal, and draws again wherever a value lies beyond ±2."""
    values = random.standard_normal(tuple(shape))
    while (outside := np.abs(values) > 2).any():
        values[outside] = random.standard_normal(outside.sum())
    return values
