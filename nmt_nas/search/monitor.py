"""What a running study shows: a line a child, the time left, and the best so far."""

import logging
import math
import time

from nmt_nas.console import ShowProgress
from nmt_nas.scores import Metric, show_score
from nmt_nas.search.config import RunConfig
from nmt_nas.search.runs import Run
from nmt_nas.search.task import State

_log = logging.getLogger(__name__)
_LONGEST_NAME = 48  # A genome or a cell, repeated on every line, would bury the news.


class Monitor:
    def __init__(
        self, metric: Metric, budget: RunConfig, show: ShowProgress, later_minutes: float = 0.0
    ) -> None:
        """`later_minutes` are those of a race's rounds after the first."""
        self.best: Run | None = None  # Among the children.
        self._metric = metric
        self._highest_gain = -math.inf  # Of a child's score, without any bonus or penalty.
        self._budget = budget
        self._show = show
        self._later_minutes = later_minutes
        self._baselines: list[Run] = []
        self._children_done = 0
        self._children_expected = budget.max_children
        self._started = time.monotonic()
        self._runs_since_start = 0

    def count(self, run: Run) -> None:
        """Takes in a finished run, from now or from before a resume."""
        if run.is_baseline:
            self._baselines.append(run)
        elif run.is_child:
            self._children_done += 1
            if run.is_complete:
                self._rank(run)
        self._show(self._children_done, self._standings(), self._children_expected)

    def announce(self, run: Run, minutes_used: float, children_expected: int) -> None:
        """Counts and logs a run that has just finished."""
        self._children_expected = children_expected
        self._runs_since_start += 1
        self.count(run)
        name = f"baseline {run.architecture}" if run.is_baseline else run.architecture
        if run.is_complete:
            result = f"{self._metric.name} {self._shown(run)} | {self._standings()}"
        elif run.state is State.DIVERGED:
            result = f"{run.state} | {self._standings()}"
        else:
            result = f"{run.state} ({run.cause})"
        progress = f"{self._children_done}/{children_expected}"
        minutes_left = self._minutes_left(minutes_used)
        _log.info("[%s, %.0f min left] %s: %s", progress, minutes_left, name, result)

    def restart(self, later_minutes: float) -> None:
        """More runs follow after other work, whose time says nothing of theirs."""
        self._later_minutes = later_minutes
        self._started = time.monotonic()
        self._runs_since_start = 0

    def announce_generation(self, best: float, median: float) -> None:
        _log.info("A generation ends: best %s %.2f, median %.2f.", self._metric.name, best, median)

    def _rank(self, child: Run) -> None:
        self._highest_gain = max(self._highest_gain, self._gain(child))
        if not self.best or (child.reward or 0) > (self.best.reward or 0):
            self.best = child

    def _gain(self, run: Run) -> float:
        return self._metric.gain(run.score or 0.0)

    def _shown(self, run: Run) -> str:
        return show_score(self._metric.name, run.score or 0.0)

    def _minutes_left(self, minutes_used: float) -> float:
        minutes_a_run = (time.monotonic() - self._started) / 60 / self._runs_since_start
        by_children = minutes_a_run * (self._children_expected - self._children_done)
        by_time = (self._budget.max_minutes or math.inf) - minutes_used
        return max(0, min(by_children, by_time)) + self._later_minutes

    def _standings(self) -> str:
        standings = []
        if self.best:
            title = "best" if self._gain(self.best) == self._highest_gain else "best by reward"
            standings.append(f"{title} {self._shown(self.best)}")
        for run in self._baselines:
            is_long = len(run.architecture) > _LONGEST_NAME
            name = f"baseline {run.id}" if is_long else run.architecture
            score = self._shown(run) if run.is_complete else run.state
            standings.append(f"{name} {score}")
        return ", ".join(standings)
