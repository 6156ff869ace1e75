"""Judges what tasks report: each outcome, and whether a study can hope for any score."""

import dataclasses
import math

from nmt_nas.errors import RunError
from nmt_nas.search.runs import Run
from nmt_nas.search.task import Outcome, State

_FAILURES_IN_A_ROW = 4
_TRIES_FOR_A_FIRST_SCORE = 8


def checked(outcome: Outcome, metric: str, max_parameters: int) -> Outcome:
    """Corrects an outcome, so that no task's result ranks without a score or past a limit."""

    def refused(state: State, cause: str) -> Outcome:
        return dataclasses.replace(outcome, state=state, cause=cause, metrics={}, at_hurdles={})

    reported = [outcome.metrics, *outcome.at_hurdles.values()]
    if not all(math.isfinite(value) for scores in reported for value in scores.values()):
        return refused(State.DIVERGED, "A dev score is not a finite number.")
    if outcome.state is not State.COMPLETE:
        return outcome
    if metric not in outcome.metrics:
        return refused(State.FAILED, f"The task gave no {metric}.")
    if 0 < max_parameters < outcome.parameters:
        return refused(State.STOPPED, "It is over --max_parameters.")
    return outcome


class Troubles:
    """Ends a study whose children keep failing, or never reach a score."""

    def __init__(self, has_score: bool) -> None:
        self._has_score = has_score
        self._failures_in_a_row: list[Run] = []
        self._before_any_score: list[Run] = []

    def give_up_if_hopeless(self, run: Run) -> None:
        """Takes in a run that has just ended."""
        if run.state is State.FAILED:
            self._failures_in_a_row.append(run)
        else:
            self._failures_in_a_row.clear()
        if len(self._failures_in_a_row) >= _FAILURES_IN_A_ROW:
            first = self._failures_in_a_row[0].cause
            raise RunError(f"{_FAILURES_IN_A_ROW} children failed in a row. The first: {first}")

        self._has_score = self._has_score or run.is_complete
        if self._has_score:
            return
        self._before_any_score.append(run)
        if len(self._before_any_score) >= _TRIES_FOR_A_FIRST_SCORE:
            first = self._before_any_score[0].cause
            raise RunError(
                f"None of {_TRIES_FOR_A_FIRST_SCORE} children completed. The first: {first}"
            )
