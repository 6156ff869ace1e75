"""What the engine needs from a model: to turn a candidate into scores.

A *child* is one candidate, trained for a study and scored on dev data.
"""

import abc
import dataclasses
import enum
import time
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from nmt_nas.errors import InputError
from nmt_nas.limits import Footprint
from nmt_nas.scores import AttentionMap, Metric, Sample, Scores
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
    share: float = 1.0  # Of the final budget, in a race. The child still gets a whole schedule.
    extra_metrics: Sequence[str] = ()  # To report beside the task's own.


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
    samples: Sequence[Sample] = ()  # Of dev examples, the same for every child.

    def __post_init__(self) -> None:
        state = State(self.state)
        if state.is_pending:
            raise ValueError(f"A child cannot end as {state}.")
        object.__setattr__(self, "state", state)


class Task(abc.ABC):
    """Trains and scores children. A copy goes to a worker with each, so it holds no data."""

    name: str
    metrics: Sequence[Metric | str]  # Those that `train` reports.
    steps = 0  # How long a child trains, if `train` obeys all the fields of a job.
    answers_at_once = False  # Then the driver calls `train` itself, and starts no workers.

    @classmethod
    def create(cls, data_dir: str, child: Any, reward_metric: str) -> Self:
        """Makes the task from a command's --data_dir, model settings and --reward_metric."""
        return cls()

    @property
    def changes_stock(self) -> bool:
        """Whether a rule sizes each candidate. Then the baseline is the one that sets nothing."""
        return False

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

    def metric_named(self, name: str, flag: str) -> Metric:
        """Finds the metric that a user has asked for with that flag."""
        return metric_among(metrics_of(self).values(), name, flag)

    def footprint(self, candidate: Candidate) -> Footprint | None:
        """Predicts that of the candidate's final model, if it can without training."""
        return None

    def final_model(self, candidate: Candidate) -> Hashable:
        """Gives something that is equal for two candidates if they make the same final model."""
        return candidate

    def worker_seconds(self, share: float) -> float:
        """Predicts a child's time for that share of the final budget; 0 is unknown."""
        return 0.0

    def warn_of_data(self) -> None:  # noqa: B027
        """Logs, in the driver, what a user should know before children train."""


def metrics_of(task: Task) -> dict[str, Metric]:
    """Gives a task's metrics by name."""
    return {metric.name: metric for metric in map(Metric.of, task.metrics)}


def metric_among(metrics: Iterable[Metric], name: str, flag: str) -> Metric:
    known = {metric.name: metric for metric in metrics}
    if name not in known:
        raise InputError(f"Here --{flag} is one of: {', '.join(known)}.")
    return known[name]


def metric_names(text: str) -> list[str]:
    """Reads a flag's list of metrics, without repeats."""
    return list(dict.fromkeys(text.lower().replace(",", " ").split()))


def timed(task: Task, job: Job) -> Outcome:
    """Is what a worker runs."""
    started = time.perf_counter()
    outcome = task.train(job)
    return dataclasses.replace(outcome, seconds=time.perf_counter() - started)
