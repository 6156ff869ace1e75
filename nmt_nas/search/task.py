"""What the engine needs from a model: to turn a candidate into scores."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from nmt_nas.settings import Values
from nmt_nas.spaces.space import Space

Candidate = Values  # Settings that override the task's own.


@dataclasses.dataclass(frozen=True)
class Outcome:
    state: str  # complete, diverged or failed.
    steps: int = 0
    parameters: int = 0
    metrics: Mapping[str, float] = dataclasses.field(default_factory=dict)
    seconds: float = 0.0
    cause: str = ""  # Why it diverged or failed.


class Task(abc.ABC):
    """A copy goes to a worker with each child, so a task holds settings and paths, not data."""

    name: str
    metrics: Sequence[str]

    @abc.abstractmethod
    def settings(self) -> dict[str, Any]:
        """All that decides a child's score, as JSON. A study resumes only if it is unchanged."""

    @abc.abstractmethod
    def stock_candidate(self, flag: str) -> Candidate:
        """The model that architectures under the setting `flag` compete with."""

    def restrict(self, space: Space) -> Space:
        """Applies those limits of a space that depend on the child's size."""
        return space

    @abc.abstractmethod
    def train(self, candidate: Candidate, seed: int) -> Outcome:
        """Trains a child and scores it on dev data."""
