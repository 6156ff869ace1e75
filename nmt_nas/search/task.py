"""What the engine needs from a model: to turn a candidate into scores."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from nmt_nas.settings import Values
from nmt_nas.spaces.space import Space

Candidate = Values  # Settings that override the task's own.
Scores = Mapping[str, float]


class Hurdle(NamedTuple):
    step: int
    metric: str
    lowest: float  # A child goes on if its dev score at that step lies between these two.
    highest: float


class Parent(NamedTuple):
    candidate: Candidate
    steps: int


@dataclasses.dataclass(frozen=True)
class Job:
    """One child to train. Only a task with `steps` gets more than the first two fields."""

    candidate: Candidate
    seed: int
    hurdles: Sequence[Hurdle] = ()
    parent: Parent | None = None
    max_parameters: int = 0
    max_step_seconds: float = 0.0


class AttentionMap(NamedTuple):
    queries: Sequence[str]
    keys: Sequence[str]
    weights: Sequence[Sequence[float]]  # [queries, keys]

    @classmethod
    def of(cls, queries: Sequence[str], keys: Sequence[str], weights: np.ndarray) -> "AttentionMap":
        return cls(queries, keys, np.nan_to_num(weights).astype(float).round(2).tolist())


@dataclasses.dataclass(frozen=True)
class Outcome:
    state: str  # complete, stopped, diverged or failed.
    steps: int = 0
    parameters: int = 0
    metrics: Scores = dataclasses.field(default_factory=dict)
    seconds: float = 0.0
    cause: str = ""  # Why it is not complete.
    step_seconds: float = 0.0
    at_hurdles: Mapping[int, Scores] = dataclasses.field(default_factory=dict)  # By step.
    attention: AttentionMap | None = None  # On one dev example.


class Task(abc.ABC):
    """A copy goes to a worker with each child, so a task holds settings and paths, not data."""

    name: str
    metrics: Sequence[str]
    steps = 0  # Of a child, if `train` obeys a job's hurdles, parent and limits.
    answers_at_once = False  # Then the driver calls `train` itself, and starts no workers.

    @classmethod
    def create(cls, data_dir: str, child: Any, reward_metric: str) -> Self:
        """From a command's --data_dir, model settings and --reward_metric."""
        return cls()

    def settings(self) -> dict[str, Any]:
        """All that decides a child's score, as JSON. A study resumes only if it is unchanged."""
        return {}

    def stock_candidate(self, flag: str) -> Candidate:
        """The model, if any, that architectures under the setting `flag` compete with."""
        return {}

    def restrict(self, space: Space) -> Space:
        """Applies those limits of a space that depend on the child's size."""
        return space

    @abc.abstractmethod
    def train(self, job: Job) -> Outcome:
        """Trains a child and scores it on dev data."""


def label_of(candidate: Candidate) -> str:
    return " ".join(f"{name}={value}" for name, value in candidate.items())
