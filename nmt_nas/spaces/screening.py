"""A test of a few milliseconds for cells that cannot train: run one with random weights."""

import functools
from collections.abc import Callable

import numpy as np
from scipy.special import expit

from nmt_nas.spaces.tree import Tree

_State = tuple[np.ndarray, np.ndarray]

# The trial run.
_UNITS = 32
_SENTENCES = 4
_STEPS = 40
_INPUT_DEVIATION = 0.25
# A gradient is measured by how far the last h moves when one step's input moves by `_NUDGE`.
_NUDGE = 1e-7
_RECENT = 3  # A cell must be sensitive to its input of this many steps ago.
# Beyond these, a value has exploded or died.
_LARGEST = 1e4
_SMALLEST = 1e-6

_OPS: dict[str, Callable[..., np.ndarray]] = {
    "add": np.add,
    "mul": np.multiply,
    "identity": np.asarray,
    "tanh": np.tanh,
    "sigmoid": expit,
    "relu": lambda x: np.maximum(x, 0),
}


def flaw_of(tree: Tree) -> str:
    """Says why the cell is not worth training, or returns "" if it is."""
    random = np.random.default_rng(0)
    plain = random.normal(0, _INPUT_DEVIATION, (_STEPS, _SENTENCES, _UNITS))
    inputs = np.stack([plain, _nudged(plain, 0), _nudged(plain, -1 - _RECENT)], axis=1)
    with np.errstate(all="ignore"):
        c, h = _final_state(tree, inputs, random)
        plain_h, early_h, recent_h = h
        early_gradient = np.abs(early_h - plain_h).max() / _NUDGE
        recent_gradient = np.abs(recent_h - plain_h).max() / _NUDGE

    if not np.abs([c, h]).max() < _LARGEST:  # NaN fails this comparison too.
        return "Its state explodes."
    if plain_h.std(axis=0).max() < _SMALLEST:
        return "Its state dies: h does not depend on the input."
    if early_gradient > _LARGEST:
        return "Its gradient explodes."
    if recent_gradient < _SMALLEST:
        return f"Its gradient dies within {_RECENT} steps."
    return ""


def _nudged(inputs: np.ndarray, step: int) -> np.ndarray:
    nudged = inputs.copy()
    nudged[step] += _NUDGE
    return nudged


def _final_state(tree: Tree, inputs: np.ndarray, random: np.random.Generator) -> _State:
    """Runs the cell over inputs [steps, ..., units], and returns its last c and h."""
    for_x, for_h = random.normal(0, _UNITS**-0.5, (2, tree.num_leaves, _UNITS, _UNITS))

    def step(state: _State, x: np.ndarray) -> _State:
        c, h = state
        return tree.evaluate(
            leaf=lambda leaf: (x @ for_x[leaf], h @ for_h[leaf]),
            old_c=c,
            combine=lambda name, left, right: _OPS[name](left, right),
            activate=lambda name, value: _OPS[name](value),
        )

    zeros = np.zeros_like(inputs[0])
    return functools.reduce(step, inputs, (zeros, zeros))
