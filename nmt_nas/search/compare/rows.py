"""From trials to a comparison's figures and verdicts."""

import dataclasses
import functools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nmt_nas.errors import RunError
from nmt_nas.search.compare.significance import WORSE, Difference, resampled_scores
from nmt_nas.search.compare.trials import Trial
from nmt_nas.search.config import lower_is_better
from nmt_nas.search.task import Candidate
from nmt_nas.search.training_task import TrainingTask


class Entrant(NamedTuple):
    architecture: str  # As the table names it.
    candidate: Candidate
    role: str  # baseline or finalist.


@dataclasses.dataclass(frozen=True)
class Row:
    """One architecture on one test metric. None stands for what cannot be said."""

    metric: str
    architecture: str
    role: str
    scores: Sequence[float | None]  # By seed; None where training diverged.
    mean: float | None = None
    deviation: float | None = None
    difference: float | None = None  # From the first row of its metric.
    low: float | None = None  # The ends of the difference's 95% interval.
    high: float | None = None
    parameters: int | None = None
    step_seconds: float | None = None
    seeds_needed: int | None = None
    verdict: str = "baseline"


def make_rows(
    task: TrainingTask, entrants: Sequence[Entrant], trials: Sequence[Sequence[Trial]]
) -> list[Row]:
    """`trials` is [entrants, seeds]. The first entrant is the baseline."""
    if any(trial.diverged for trial in trials[0]):
        raise RunError("The baseline diverged. Try a lower --learning_rate, in a new --out_dir.")
    rows = []
    for metric in task.test_metrics:
        score_of = functools.partial(task.score_of, metric)
        for index, (entrant, own) in enumerate(zip(entrants, trials, strict=True)):
            is_kept = [not trial.diverged for trial in own]
            row = Row(metric, entrant.architecture, entrant.role, [None] * len(own))
            if kept := [trial for trial in own if not trial.diverged]:
                scores = resampled_scores(np.stack([t.statistics[metric] for t in kept]), score_of)
                row = _with_scores(row, kept, is_kept, scores[:, 0].tolist())
            if not index:
                baseline = scores
            elif kept:
                row = _with_difference(row, scores, baseline[is_kept], len(entrants) - 1)
            # Whatever its other seeds scored, it cannot be relied on to train.
            if not all(is_kept):
                row = dataclasses.replace(row, verdict=WORSE, seeds_needed=None)
            rows.append(row)
    return rows


def _with_scores(row: Row, kept: list[Trial], is_kept: list[bool], scores: list[float]) -> Row:
    timed, remaining = [t.step_seconds for t in kept if t.step_seconds], iter(scores)
    return dataclasses.replace(
        row,
        scores=[next(remaining) if has_score else None for has_score in is_kept],
        mean=statistics.fmean(scores),
        deviation=statistics.stdev(scores) if len(scores) > 1 else None,
        parameters=kept[0].parameters,
        step_seconds=statistics.median(timed) if timed else None,
    )


def _with_difference(row: Row, ours: np.ndarray, theirs: np.ndarray, rivals: int) -> Row:
    found = Difference.between(ours, theirs)
    margin = found.margin()
    return dataclasses.replace(
        row,
        difference=found.mean,
        low=found.mean - margin if math.isfinite(margin) else None,
        high=found.mean + margin if math.isfinite(margin) else None,
        seeds_needed=found.seeds_needed(rivals),
        verdict=found.verdict(rivals, lower_is_better(row.metric)),
    )
