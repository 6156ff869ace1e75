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

    def begin(self) -> None:  # noqa: B027
        """Sets up the state of a new study."""

    @abc.abstractmethod
    def ask(self, proposal_id: int) -> Proposal | Pause:
        """A function of the seed, the id and what has been told: asking changes no state."""

    def adopt(self, proposal_id: int, architecture: str) -> Proposal:
        """Instead of `ask`, for the first ids: a proposal of one that the user has named."""
        return Proposal(proposal_id, architecture)

    def tell(self, proposal: Proposal, reward: float | None) -> None:  # noqa: B027
        """Called once for each proposal, in any order. A child that failed has no reward."""

    def state(self) -> StrategyState:
        """All that `tell` has changed."""
        return StrategyState()

    def restore(self, state: StrategyState) -> None:  # noqa: B027
        """Takes back what `state` gave."""

    def generation_rewards(self) -> list[float]:
        """For a report: the population's rewards, if the last `tell` completed a generation."""
        return []

    def random(self, proposal_id: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, proposal_id])
