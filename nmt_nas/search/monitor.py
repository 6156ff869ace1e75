"""What a running study shows: a line a child, the time left, and the best so far."""

import logging
import math
import time
from collections.abc import Callable

from nmt_nas.search.config import RunConfig
from nmt_nas.search.store import Run

_log = logging.getLogger(__name__)
_LONGEST_NAME = 48  # A genome or a cell, repeated on every line, would bury the news.


class Monitor:
    def __init__(self, metric: str, budget: RunConfig, show: Callable[[int, str], None]) -> None:
        self._metric, self._budget, self._show = metric, budget, show
        self._baselines: list[Run] = []
        self.best: Run | None = None
        self._children_done = 0
        self._started, self._timed_runs = time.monotonic(), 0

    def count(self, run: Run) -> None:
        """Takes in a finished run, from now or from before a resume."""
        if run.is_baseline:
            self._baselines.append(run)
        elif run.is_child:
            self._children_done += 1
            if run.state == "complete" and (not self.best or run.reward > self.best.reward):  # type: ignore[operator]
                self.best = run
        self._show(self._children_done, self._standings())

    def announce(self, run: Run, minutes_used: float) -> None:
        """Counts and logs a run that has just finished."""
        self.count(run)
        self._timed_runs += 1
        total = self._budget.max_children
        pace = (time.monotonic() - self._started) / 60 / self._timed_runs
        minutes = min(
            pace * (total - self._children_done),
            (self._budget.max_minutes or math.inf) - minutes_used,
        )
        result = f"{self._metric} {run.score:.2f}" if run.state == "complete" else run.state
        _log.info(
            "[%d/%d, %.0f min left] %s%s: %s%s",
            self._children_done,
            total,
            max(0, minutes),
            "baseline " if run.is_baseline else "",
            run.architecture,
            result,
            f" ({run.cause})" if run.state in ("failed", "stopped") else f" | {self._standings()}",
        )

    def announce_generation(self, best: float, median: float) -> None:
        _log.info("A generation ends: best %s %.2f, median %.2f.", self._metric, best, median)

    def _standings(self) -> str:
        scores = [f"best {self.best.score:.2f}"] if self.best else []
        for run in self._baselines:
            score = f"{run.score:.2f}" if run.state == "complete" else run.state
            is_long = len(run.architecture) > _LONGEST_NAME
            scores.append(f"{f'baseline {run.id}' if is_long else run.architecture} {score}")
        return ", ".join(scores)
