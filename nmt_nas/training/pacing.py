"""Moves a run's last step while it trains, so that it ends on time. Imports no TensorFlow.

The formula's steps assume the speed that was measured once. A laptop that warms up, or a shared
host, can be far from it, and can change in the middle of a run.
"""

import dataclasses
import logging
import math
import time
from collections.abc import Callable
from typing import NamedTuple

_log = logging.getLogger(__name__)
# These two are shares of the run's time. A run that stays within the second keeps its steps.
_BETWEEN_LOOKS = 0.05
_TOLERANCE = 0.03
_LEAST_STEPS_TO_JUDGE = 20
# Of the steps made. However late a run is, its rate gets so many more in which to fall.
_LEAST_SHARE_LEFT = 0.05


class _Start(NamedTuple):
    """The end of this process's first step, which includes tracing and so tells no pace."""

    step: int
    moment: float
    deadline: float  # For the last step.


@dataclasses.dataclass
class Pacer:
    seconds: float  # For the whole run.
    began: float  # By `clock`.
    closing_seconds: float = 0.0  # For what follows the last step.
    clock: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        self._start: _Start | None = None
        self._looked = 0.0

    def last_step(self, step: int, planned: int) -> int:
        """Call it after every step, with the last step as it stands. Gives the new one."""
        now = self.clock()
        if not self._start:
            self._start = self._start_at(step, planned, now)
            self._looked = now
        start = self._start
        is_due = now - self._looked >= _BETWEEN_LOOKS * self.seconds
        if not is_due or step == planned or step - start.step < _LEAST_STEPS_TO_JUDGE:
            return planned
        self._looked = now

        step_seconds = (now - start.moment) / (step - start.step)
        fitting = step + math.floor((start.deadline - now) / step_seconds)
        if abs(fitting - planned) * step_seconds <= _TOLERANCE * self.seconds:
            return planned
        earliest = min(planned, step + math.ceil(_LEAST_SHARE_LEFT * step))
        revised = max(fitting, earliest)
        if revised != planned:
            _log.info("Steps take %.2g s, so the last is now step %d.", step_seconds, revised)
        return revised

    def _start_at(self, step: int, planned: int, now: float) -> _Start:
        """A resumed run has the share of the time that its checkpoint leaves of the steps."""
        for_steps = self.seconds - (now - self.began) - self.closing_seconds
        share_left = 1 - (step - 1) / planned
        return _Start(step, now, deadline=now + share_left * for_steps)
