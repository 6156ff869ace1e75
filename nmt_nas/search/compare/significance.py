"""A paired difference, with an interval that covers both the seeds and the test examples."""

import dataclasses
import enum
import math
from collections.abc import Callable
from typing import Self

import numpy as np
from scipy import special

MOST_SEEDS = 1000
_RESAMPLES = 1000


class Verdict(enum.StrEnum):
    BASELINE = "baseline"  # The row with which the others are compared.
    BETTER = "better"
    WORSE = "worse"
    UNCLEAR = "not distinguishable"


def resampled_scores(
    statistics: np.ndarray, score_of: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """From [seeds, examples, n] to [seeds, 1 + resamples]: the score, and then its bootstrap.

    Every call with as many examples draws the same resamples, so that they pair up.
    """
    count = statistics.shape[1]
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    return score_of(np.vstack([np.ones(count), draws]) @ statistics)


@dataclasses.dataclass(frozen=True)
class Difference:
    mean: float
    seeds: int
    seed_deviation: float  # Of one seed's difference.
    test_deviation: float  # Of the part that all seeds share, from one test set to another.
    luck_deviation: float = 0.0  # Of the rest: each seed's own luck on the examples.

    @classmethod
    def between(cls, ours: np.ndarray, theirs: np.ndarray) -> Self:
        """Both are from `resampled_scores`, with the same seeds in the same order."""
        differences = ours - theirs
        observed = differences[:, 0]
        resampled = differences[:, 1:]
        if len(observed) == 1:  # A guess, for `seeds_needed`: retraining reshuffles the errors.
            return cls(float(observed[0]), 1, float(resampled.std()), 0.0)
        # A seed's own luck on an example is already in the seeds' spread. What different seeds
        # have in common is their covariance.
        covariance = np.cov(resampled)
        shared = max(0, covariance[~np.eye(len(observed), dtype=bool)].mean())
        luck = max(0, covariance.diagonal().mean() - shared)
        return cls(
            mean=float(observed.mean()),
            seeds=len(observed),
            seed_deviation=float(observed.std(ddof=1)),
            test_deviation=math.sqrt(shared),
            luck_deviation=math.sqrt(luck),
        )

    def margin(self, tail: float = 0.025, seeds: int = 0) -> float:
        """Half an interval. Each source has its own critical value, which errs on the wide side."""
        if (seeds := seeds or self.seeds) < 2:
            return math.inf
        student = -special.stdtrit(seeds - 1, tail)
        normal = -special.ndtri(tail)
        # A few seeds may agree by chance, but their true spread is no less than their luck's.
        of_one_seed = max(student * self.seed_deviation, normal * self.luck_deviation)
        return math.hypot(of_one_seed / math.sqrt(seeds), normal * self.test_deviation)

    def verdict(self, rivals: int, lower_is_better: bool = False) -> Verdict:
        """With `rivals` that have no gain, the odds of any being called better are at most 5%."""
        if not abs(self.mean) > self.margin(_tail(rivals)):
            return Verdict.UNCLEAR
        is_lower = self.mean < 0
        return Verdict.BETTER if is_lower == lower_is_better else Verdict.WORSE

    def seeds_needed(self, rivals: int) -> int | None:
        """For a verdict, if the difference and its spreads stayed as they are."""

        def settles(seeds: int) -> bool:
            return abs(self.mean) > self.margin(_tail(rivals), seeds)

        most = max(self.seeds, MOST_SEEDS)
        return next(filter(settles, range(self.seeds, most + 1))) if settles(most) else None


def _tail(rivals: int) -> float:
    """Bonferroni's correction; and no verdict while the 95% interval holds 0."""
    return min(0.025, 0.05 / rivals)
