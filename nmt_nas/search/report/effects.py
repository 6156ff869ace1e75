"""What mattered: each choice's effect on the score, by least squares over a study's children."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

_LEAST_CHILDREN = 3  # With a trait, and without it.
_FENCE = 3.0  # In interquartile ranges: Tukey's bound for values that are far out.


class Effect(NamedTuple):
    trait: str
    children: int  # That have it.
    size: float  # What it adds to the score, with the other traits held equal.
    margin: float  # Half its 95% interval.

    @property
    def is_clear(self) -> bool:
        return abs(self.size) > self.margin


def usual_range(scores: Sequence[float]) -> tuple[float, float]:
    """Gives the bounds beyond which a score is an outlier."""
    lower, upper = np.quantile(scores, [0.25, 0.75])
    if lower == upper:
        return min(scores), max(scores)
    return float(lower - _FENCE * (upper - lower)), float(upper + _FENCE * (upper - lower))


def estimate(traits: Sequence[Sequence[str]], scores: Sequence[float]) -> list[Effect]:
    """Takes each child's traits and score, and gives the clearest effects first.

    A child that failed to learn would swamp every other effect, so outliers count as their bound.
    """
    names, design = _design(traits)
    if not names:
        return []
    bounded = np.clip(scores, *usual_range(scores))
    sizes = np.linalg.lstsq(design, bounded, rcond=None)[0]
    freedom = len(scores) - design.shape[1]
    variance = np.sum((bounded - design @ sizes) ** 2) / freedom
    errors = np.sqrt(variance * np.linalg.inv(design.T @ design).diagonal())
    margins = special.stdtrit(freedom, 0.975) * errors
    effects = [
        Effect(name, int(design[:, column].sum()), float(sizes[column]), float(margins[column]))
        for column, name in enumerate(names, start=1)
    ]
    return sorted(effects, key=lambda effect: -abs(effect.size) / (effect.margin or 1e-12))


def _design(traits: Sequence[Sequence[str]]) -> tuple[list[str], np.ndarray]:
    """Gives the traits that can be told apart, and [children, 1 + those]: ones, then who has each.

    The commonest come first, and there are at least two children for each column.
    """
    count = len(traits)
    counts = collections.Counter(trait for own in traits for trait in dict.fromkeys(own))
    names: list[str] = []
    design = np.ones((count, 1))
    for name, children in counts.most_common():
        if 2 * (design.shape[1] + 1) > count:
            break
        wider = np.column_stack([design, [name in own for own in traits]])
        has_enough = _LEAST_CHILDREN <= children <= count - _LEAST_CHILDREN
        if has_enough and np.linalg.matrix_rank(wider) == wider.shape[1]:
            names.append(name)
            design = wider
    return names, design
