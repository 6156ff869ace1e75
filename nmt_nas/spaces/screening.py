"""A test of a few milliseconds for cells that cannot train: run one with random weights."""

import functools
from collections.abc import Callable

import numpy as np
from scipy.special import expit

from nmt_nas.spaces.tree import Tree

_State = tuple[np.ndarray, np.ndarray]
_UNITS, _SENTENCES, _STEPS, _INPUT_DEVIATION = 32, 4, 40, 0.25
_NUDGE, _RECENT = 1e-7, 3
_LARGEST, _SMALLEST = 1e4, 1e-6
_OPS: dict[str, Callable[..., np.ndarray]] = {
    "add": np.add,
    "mul": np.multiply,
    "identity": np.asarray,
    "tanh": np.tanh,
    "sigmoid": expit,
    "relu": lambda x: np.maximum(x, 0),
}


def flaw_of(tree: Tree) -> str:
    """Why the cell is not worth training, or nothing."""
    random = np.random.default_rng(0)
    # Three copies of the input: as it is, nudged at its start, and nudged a few steps from its end.
    inputs = np.stack([random.normal(0, _INPUT_DEVIATION, (_STEPS, _SENTENCES, _UNITS))] * 3, 1)
    inputs[0, 1] += _NUDGE
    inputs[-1 - _RECENT, 2] += _NUDGE
    with np.errstate(all="ignore"):
        c, h = _final_state(tree, inputs, random)
        early, recent = (np.abs(nudged - h[0]).max() / _NUDGE for nudged in h[1:])
    if not np.abs([c, h]).max() < _LARGEST:
        return "Its state explodes."
    if h[0].std(axis=0).max() < _SMALLEST:
        return "Its state dies: h does not depend on the input."
    if early > _LARGEST:
        return "Its gradient explodes."
    return f"Its gradient dies within {_RECENT} steps." if recent < _SMALLEST else ""


def _final_state(tree: Tree, inputs: np.ndarray, random: np.random.Generator) -> _State:
    for_x, for_h = random.normal(0, _UNITS**-0.5, (2, tree.num_leaves, _UNITS, _UNITS))

    def step(state: _State, x: np.ndarray) -> _State:
        c, h = state
        return tree.evaluate(
            lambda leaf: (x @ for_x[leaf], h @ for_h[leaf]),
            c,
            lambda name, left, right: _OPS[name](left, right),
            lambda name, value: _OPS[name](value),
        )

    zeros = np.zeros_like(inputs[0])
    return functools.reduce(step, inputs, (zeros, zeros))
