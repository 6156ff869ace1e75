"""Paper 2's genetic algorithm. Where the paper is silent it follows CNN-GA (Sun et al. 2020)."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.search.strategies.base import Pause, Proposal, Strategy, StrategyState
from nmt_nas.search.strategies.evolution import PopulationSettings
from nmt_nas.settings import setting
from nmt_nas.spaces.notation import listed
from nmt_nas.spaces.space import Space, pick
from transga.genome import Genome
from transga.space import GenomeSpace


@dataclasses.dataclass(frozen=True)
class GeneticSettings(PopulationSettings):
    generations: int = setting(5, "Rounds of offspring after the first population.", at_least=0)
    crossover_rate: float = setting(0.6, "Odds that two parents cross.", at_least=0, at_most=1)
    mutation_rate: float = setting(0.2, "Odds that a side mutates.", at_least=0, at_most=1)


class Member(NamedTuple):
    genome: str
    fitness: float  # Proportional to BLEU, or to 1 / perplexity; 0 for a child that has no score.


class GeneticStrategy(Strategy):
    """Proposal n is member n % size of generation n // size, so a generation trains in parallel."""

    SETTINGS = GeneticSettings
    SPACE = GenomeSpace
    space: GenomeSpace
    config: GeneticSettings

    @classmethod
    def check(cls, space: Space, config: Any) -> None:
        super().check(space, config)
        if len(listed(config.start_from)) > config.population_size:
            raise InputError("--start_from names more genomes than --population_size.")

    def begin(self) -> None:
        self.generation = 0
        self.population: list[Member] = []
        self._scored: dict[int, Member] = {}  # Of this generation's offspring, by proposal.

    def ask(self, proposal_id: int) -> Proposal | Pause:
        generation, index = divmod(proposal_id, self.config.population_size)
        if generation > self.config.generations:
            return Pause.FINISHED
        if generation > self.generation:
            return Pause.WAIT
        if not generation:
            genome = self.space.sample(self.random(proposal_id))
            return Proposal(proposal_id, genome, {"generation": 0})
        # Siblings draw the same numbers, and each takes its own of the two children.
        random = np.random.default_rng([self.seed, generation, index // 2, 1])
        parents = [self._tournament(random) for _ in range(2)]
        child = self._breed(parents, random)[index % 2]
        return Proposal(proposal_id, str(child), {"generation": generation, "parents": parents})

    def adopt(self, proposal_id: int, architecture: str) -> Proposal:
        return Proposal(proposal_id, architecture, {"generation": 0})

    def tell(self, proposal: Proposal, reward: float | None) -> None:
        self._scored[proposal.id] = Member(proposal.architecture, math.sqrt(reward or 0))
        if len(self._scored) < self.config.population_size:
            return
        offspring = [self._scored[number] for number in sorted(self._scored)]
        self.population = self._survivors(self.population + offspring)
        self.generation += 1
        self._scored = {}

    def revise(self, proposal: Proposal, reward: float) -> None:
        """If its generation has passed, the child takes its own place, or the weakest member's."""
        member = Member(proposal.architecture, math.sqrt(reward))
        if proposal.id in self._scored:
            self._scored[proposal.id] = member
        elif any(old.genome == member.genome for old in self.population):
            self.population = [
                member if old.genome == member.genome else old for old in self.population
            ]
        else:
            weakest = min(self.population, key=lambda old: old.fitness)
            if member.fitness > weakest.fitness:
                self.population[self.population.index(weakest)] = member

    def proposals_left(self, next_id: int, enough: int) -> float:
        return (self.config.generations + 1) * self.config.population_size - next_id

    def generation_rewards(self) -> list[float]:
        return [] if self._scored else [member.fitness**2 for member in self.population]

    def state(self) -> StrategyState:
        scored = list(self._scored.items())
        values = {"generation": self.generation, "population": self.population, "scored": scored}
        return StrategyState(values)

    def restore(self, state: StrategyState) -> None:
        self.generation = state.values["generation"]
        self.population = [Member(*member) for member in state.values["population"]]
        self._scored = {number: Member(*member) for number, member in state.values["scored"]}

    def _tournament(self, random: np.random.Generator) -> str:
        rivals = (self.population[i] for i in random.choice(len(self.population), 2, replace=False))
        return max(rivals, key=lambda member: member.fitness).genome

    def _breed(self, parents: list[str], random: np.random.Generator) -> list[Genome]:
        children = list(map(Genome.parse, parents))
        if random.random() < self.config.crossover_rate:
            children = list(self.space.cross(children[0], children[1], random))
        for index, side in np.ndindex(2, 2):
            if random.random() < self.config.mutation_rate:
                children[index] = self.space.mutate(children[index], side, random)
        return children

    def _survivors(self, members: list[Member]) -> list[Member]:
        """Keeps the best, then spins a roulette wheel. Copies survive only for want of others."""
        random = np.random.default_rng([self.seed, self.generation, 0, 2])
        best, *rest = sorted(dict.fromkeys(members), key=lambda member: -member.fitness)
        survivors = [best]
        if rest:
            weights = np.array([member.fitness for member in rest]) + 1e-9
            count = min(len(rest), self.config.population_size - 1)
            drawn = random.choice(len(rest), count, replace=False, p=weights / weights.sum())
            survivors += [rest[index] for index in drawn]
        missing = self.config.population_size - len(survivors)
        return survivors + [pick(members, random) for _ in range(missing)]
