"""The interface of a strategy."""

import abc
import dataclasses
import enum
import math
from typing import Any, ClassVar

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.settings import Config
from nmt_nas.spaces.space import Space


@dataclasses.dataclass(frozen=True)
class Proposal:
    id: int
    architecture: str  # As proposed, not canonical.
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)  # JSON, returned to `tell`.


@dataclasses.dataclass(frozen=True)
class StrategyState:
    """What a strategy has learnt. Its size must not grow with the study."""

    values: dict[str, Any] = dataclasses.field(default_factory=dict)  # JSON.
    arrays: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)


class Pause(enum.Enum):
    """What `ask` gives when it has no proposal."""

    WAIT = "until more has been told"
    FINISHED = "for good"


class Strategy(abc.ABC):
    """Proposes architectures, and learns from their rewards."""

    # Its own settings. They become flags of `search`, are saved, and are attributes of `config`.
    SETTINGS: ClassVar[type[Config]] = Config
    SPACE: ClassVar[type] = Space  # The kind of space that it can search.

    def __init__(self, space: Space, config: Any, seed: int, devices: int = 1) -> None:
        self.space = space
        self.config = config  # The search's settings, with those of every strategy.
        self.seed = seed
        self.devices = devices
        self.begin()

    @classmethod
    def check(cls, space: Space, config: Any) -> None:
        """Raises an `InputError` if it cannot search that space with those settings."""
        if not isinstance(space, cls.SPACE):
            raise InputError(
                f"--strategy={config.strategy} cannot search this space. "
                "evolution and random can search any."
            )

    def begin(self) -> None:  # noqa: B027
        """Sets up the state of a new study."""

    @abc.abstractmethod
    def ask(self, proposal_id: int) -> Proposal | Pause:
        """Proposes, from the seed, the id and what has been told. Asking changes no state."""

    def adopt(self, proposal_id: int, architecture: str) -> Proposal:
        """Takes the place of `ask` for the first ids, if the user has named architectures."""
        return Proposal(proposal_id, architecture)

    def tell(self, proposal: Proposal, reward: float | None) -> None:  # noqa: B027
        """Is called once for each proposal, in any order. A child that failed has no reward."""

    def revise(self, proposal: Proposal, reward: float) -> None:
        """Is called if a child that was told as failed has ended otherwise, after a resume."""
        self.tell(proposal, reward)

    def state(self) -> StrategyState:
        """Gives all that `tell` has changed."""
        return StrategyState()

    def restore(self, state: StrategyState) -> None:  # noqa: B027
        """Takes back what `state` gave."""

    def proposals_left(self, next_id: int, enough: int) -> float:
        """Says how many more it will make, if it ends. Counting may stop past `enough`."""
        return math.inf

    def generation_rewards(self) -> list[float]:
        """Gives the population's rewards, if the last `tell` completed a generation."""
        return []

    @classmethod
    def logits_of(cls, proposal: Proposal) -> list[list[float]]:
        """Gives the logits from which each of a proposal's decisions was drawn, if it has any."""
        return []

    def random(self, proposal_id: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, proposal_id])
