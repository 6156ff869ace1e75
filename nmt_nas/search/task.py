"""What the engine needs from a model: to turn a candidate into scores.

A *child* is one candidate, trained for a study and scored on dev data.
"""

import abc
import dataclasses
import enum
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from nmt_nas.scores import AttentionMap, Metric, Scores
from nmt_nas.settings import Value, Values
from nmt_nas.spaces.candidate import Candidate
from nmt_nas.spaces.space import Space


class State(enum.StrEnum):
    """Where a run stands. Each member equals its name in lower case."""

    QUEUED = "queued"
    RUNNING = "running"
    COMPLETE = "complete"
    STOPPED = "stopped"  # By a hurdle or a limit, or rejected without training.
    DIVERGED = "diverged"
    FAILED = "failed"  # Through no fault of the candidate, such as a worker that died.

    @property
    def is_pending(self) -> bool:
        return self in (State.QUEUED, State.RUNNING)

    @property
    def is_final(self) -> bool:
        """A run that failed is not final: it gets another go when its study resumes."""
        return self in (State.COMPLETE, State.STOPPED, State.DIVERGED)


class Hurdle(NamedTuple):
    """A child goes on past `step` only if its dev score there lies between the two bounds."""

    step: int
    metric: str
    lowest: float
    highest: float


class Parent(NamedTuple):
    """The model from whose weights a child starts."""

    candidate: Values
    steps: int


@dataclasses.dataclass(frozen=True)
class Job:
    """One child to train. Only a task with `steps` gets more than the first two fields."""

    candidate: Values  # The task's own copy, as a dictionary.
    seed: int
    hurdles: Sequence[Hurdle] = ()
    parent: Parent | None = None
    max_parameters: int = 0
    max_step_seconds: float = 0.0


@dataclasses.dataclass(frozen=True)
class Outcome:
    """How a child ended."""

    state: State | str  # A name, such as "complete", becomes its `State`.
    steps: int = 0
    parameters: int = 0
    metrics: Scores = dataclasses.field(default_factory=dict)
    seconds: float = 0.0
    cause: str = ""  # Why it is not complete.
    step_seconds: float = 0.0
    at_hurdles: Mapping[int, Scores] = dataclasses.field(default_factory=dict)  # By step.
    attention: AttentionMap | None = None  # On one dev example.

    def __post_init__(self) -> None:
        state = State(self.state)
        if state.is_pending:
            raise ValueError(f"A child cannot end as {state}.")
        object.__setattr__(self, "state", state)


class Task(abc.ABC):
    """Trains and scores children. A copy goes to a worker with each, so it holds no data."""

    name: str
    metrics: Sequence[Metric | str]  # Those that `train` reports.
    steps = 0  # How long a child trains, if `train` obeys a job's hurdles, parent and limits.
    answers_at_once = False  # Then the driver calls `train` itself, and starts no workers.

    @classmethod
    def create(cls, data_dir: str, child: Any, reward_metric: str) -> Self:
        """Makes the task from a command's --data_dir, model settings and --reward_metric."""
        return cls()

    @abc.abstractmethod
    def train(self, job: Job) -> Outcome:
        """Trains a child and scores it on dev data."""

    def settings(self) -> dict[str, Any]:
        """Gives all that decides a child's score, as JSON. A study resumes only if it is equal."""
        return {}

    def default_settings(self) -> dict[str, Any]:
        """Gives the values that a study had if it was saved before a setting existed."""
        return {}

    def stock_candidate(self, flag: str) -> Values:
        """Gives the model, if any, that the values of the setting `flag` compete with."""
        return {}

    def restrict(self, space: Space) -> Space:
        """Applies those limits of a space that depend on the child's size."""
        return space

    def parse_setting(self, name: str, text: str) -> Value:
        """Reads the value of a setting that a user has named in a candidate."""
        return text

    def check_names(self, names: Sequence[str]) -> None:  # noqa: B027
        """Raises an `InputError` if a candidate may not set one of these."""

    def check(self, candidate: Candidate) -> None:  # noqa: B027
        """Raises an `InputError` if the candidate's settings make no model."""

    def warn_of_data(self) -> None:  # noqa: B027
        """Logs, in the driver, what a user should know before children train."""


def metrics_of(task: Task) -> dict[str, Metric]:
    """Gives a task's metrics by name."""
    return {metric.name: metric for metric in map(Metric.of, task.metrics)}
