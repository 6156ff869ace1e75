"""Ageing evolution (Real et al. 2019): mutate the best of a few, and retire the oldest."""

import dataclasses
from typing import NamedTuple

from nmt_nas.search.strategies.base import Proposal, Strategy, StrategyState
from nmt_nas.settings import Config, setting


@dataclasses.dataclass(frozen=True)
class PopulationSettings(Config):
    population_size: int = setting(10, "Members of a population.", at_least=2, at_most=10_000)


@dataclasses.dataclass(frozen=True)
class EvolutionSettings(PopulationSettings):
    tournament_size: int = setting(3, "Evolution mutates the best of this many.", at_least=1)


class Member(NamedTuple):
    architecture: str
    reward: float


class EvolutionStrategy(Strategy):
    SETTINGS = EvolutionSettings
    config: EvolutionSettings

    def begin(self) -> None:
        self.population: list[Member] = []  # Oldest first.

    def ask(self, proposal_id: int) -> Proposal:
        random = self.random(proposal_id)
        size = self.config.population_size
        if len(self.population) < size:
            return Proposal(proposal_id, self.space.sample(random))
        drawn = random.choice(size, min(size, self.config.tournament_size), replace=False)
        rivals = [self.population[index] for index in drawn]
        parent = max(rivals, key=lambda member: member.reward).architecture
        return Proposal(proposal_id, self.space.neighbor(parent, random), {"parents": [parent]})

    def tell(self, proposal: Proposal, reward: float | None) -> None:
        if reward is not None:
            joined = [*self.population, Member(proposal.architecture, reward)]
            self.population = joined[-self.config.population_size :]

    def state(self) -> StrategyState:
        return StrategyState({"population": self.population})

    def restore(self, state: StrategyState) -> None:
        self.population = [Member(*member) for member in state.values["population"]]
