"""The interface of a strategy."""

import abc
import dataclasses
import enum
from typing import TYPE_CHECKING, Any

import numpy as np

from nmt_nas.spaces.space import Space

if TYPE_CHECKING:
    from nmt_nas.search.config import SearchConfig


@dataclasses.dataclass(frozen=True)
class Proposal:
    id: int
    architecture: str  # As proposed, not canonical.
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)  # JSON, returned to `tell`.


@dataclasses.dataclass(frozen=True)
class StrategyState:
    """Its size must not grow with the study."""

    values: dict[str, Any] = dataclasses.field(default_factory=dict)  # JSON.
    arrays: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)


class Pause(enum.Enum):
    """What `ask` gives when it has no proposal."""

    WAIT = "until more has been told"
    FINISHED = "for good"


class Strategy(abc.ABC):
    def __init__(self, space: Space, config: "SearchConfig", seed: int, devices: int = 1) -> None:
        self.space, self.config, self.seed, self.devices = space, config, seed, devices
        self.begin()

    @abc.abstractmethod
    def begin(self) -> None:
        """Sets up the state of a new study."""

    @abc.abstractmethod
    def ask(self, proposal_id: int) -> Proposal | Pause:
        """A function of the seed, the id and what has been told: asking changes no state."""

    @abc.abstractmethod
    def tell(self, proposal: Proposal, reward: float | None) -> None:
        """Called once for each proposal, in any order. A child that failed has no reward."""

    @abc.abstractmethod
    def state(self) -> StrategyState: ...

    @abc.abstractmethod
    def restore(self, state: StrategyState) -> None: ...
