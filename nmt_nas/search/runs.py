"""A study's record of one child or baseline."""

import dataclasses

from nmt_nas.search.task import State
from nmt_nas.spaces.candidate import Candidate


@dataclasses.dataclass(frozen=True)
class Run:
    """A row of the table `runs`. The fields after `state` are None until it has first ended."""

    id: int
    cache_key: str
    architecture: str  # How results name it: its space's string, or a baseline's label.
    candidate: Candidate
    is_baseline: bool
    seed: int
    state: State
    steps: int | None
    score: float | None  # On the metric behind the reward.
    reward: float | None
    parameters: int | None
    seconds: float | None
    finished: str | None  # In UTC.
    cause: str | None  # Why it is not complete.
    step_seconds: float | None
    minute: float | None  # At which it finished, counting only the time that the study has run.

    @property
    def is_complete(self) -> bool:
        return self.state is State.COMPLETE

    @property
    def is_child(self) -> bool:
        """Whether it counts towards --max_children. One that was rejected untrained does not."""
        was_rejected = self.state is State.STOPPED and not self.parameters
        return not self.is_baseline and not was_rejected
