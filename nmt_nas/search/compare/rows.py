"""From trials to a comparison's figures and verdicts."""

import dataclasses
import enum
import functools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nmt_nas.errors import RunError
from nmt_nas.scores import Metric
from nmt_nas.search.compare.significance import Difference, Verdict, resampled_scores
from nmt_nas.search.compare.trials import Trial
from nmt_nas.search.training_task import TrainingTask
from nmt_nas.spaces.candidate import Candidate


class Role(enum.StrEnum):
    BASELINE = "baseline"
    FINALIST = "finalist"


class Entrant(NamedTuple):
    """One of the models that are compared."""

    architecture: str  # As the table names it.
    candidate: Candidate
    role: Role


@dataclasses.dataclass(frozen=True)
class Row:
    """One architecture on one test metric. None stands for what cannot be said."""

    metric: str
    architecture: str
    role: Role
    scores: Sequence[float | None]  # By seed; None where training diverged.
    mean: float | None = None
    deviation: float | None = None
    difference: float | None = None  # From the first row of its metric.
    low: float | None = None  # The ends of the difference's 95% interval.
    high: float | None = None
    parameters: int | None = None
    step_seconds: float | None = None
    seeds_needed: int | None = None
    verdict: Verdict = Verdict.BASELINE
    budget: str = ""  # For which each model trained, such as "4,000 steps".


def make_rows(
    task: TrainingTask,
    metric: Metric,
    entrants: Sequence[Entrant],
    trials: Sequence[Sequence[Trial]],
) -> list[Row]:
    """Gives a row for each entrant. `trials` is [entrants, seeds], and the baseline's are first."""
    if any(trial.diverged for trial in trials[0]):
        raise RunError("The baseline diverged. Try a lower --learning_rate, in a new --out_dir.")

    def resampled(finished: Sequence[Trial]) -> np.ndarray:
        counts = np.stack([trial.statistics[metric.name] for trial in finished])
        return resampled_scores(counts, functools.partial(task.score_of, metric.name))

    baseline_scores = resampled(trials[0])
    rivals = len(entrants) - 1
    rows = []
    for entrant, own in zip(entrants, trials, strict=True):
        row = Row(metric.name, entrant.architecture, entrant.role, [None] * len(own))
        has_finished = [not trial.diverged for trial in own]
        if any(has_finished):
            scores = resampled([trial for trial in own if not trial.diverged])
            row = _with_scores(row, own, scores[:, 0].tolist())
            if entrant is not entrants[0]:
                difference = Difference.between(scores, baseline_scores[has_finished])
                row = _with_difference(row, difference, rivals, metric)
        if not all(has_finished):  # Whatever its other seeds scored, it cannot be relied on.
            row = dataclasses.replace(row, verdict=Verdict.WORSE, seeds_needed=None)
        rows.append(row)
    return rows


def _with_scores(row: Row, trials: Sequence[Trial], scores: list[float]) -> Row:
    """`scores` are those of the trials that did not diverge."""
    finished = [trial for trial in trials if not trial.diverged]
    step_times = [trial.step_seconds for trial in finished if trial.step_seconds]
    remaining = iter(scores)
    return dataclasses.replace(
        row,
        scores=[None if trial.diverged else next(remaining) for trial in trials],
        mean=statistics.fmean(scores),
        deviation=statistics.stdev(scores) if len(scores) > 1 else None,
        parameters=finished[0].parameters,
        step_seconds=statistics.median(step_times) if step_times else None,
    )


def _with_difference(row: Row, difference: Difference, rivals: int, metric: Metric) -> Row:
    margin = difference.margin()
    return dataclasses.replace(
        row,
        difference=difference.mean,
        low=difference.mean - margin if math.isfinite(margin) else None,
        high=difference.mean + margin if math.isfinite(margin) else None,
        seeds_needed=difference.seeds_needed(rivals),
        verdict=difference.verdict(rivals, metric.lower_is_better),
    )
