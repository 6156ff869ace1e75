"""Paper 2's genetic algorithm. Where the paper is silent it follows CNN-GA (Sun et al. 2020)."""

import collections
import dataclasses
import math
from typing import NamedTuple

import numpy as np

from nmt_nas import plugins
from nmt_nas.errors import InputError
from nmt_nas.search.config import SearchConfig
from nmt_nas.search.strategies.base import Pause, Proposal, Strategy, StrategyState
from nmt_nas.settings import redefault, setting
from nmt_nas.spaces.space import listed, pick
from transga.genome import Genome
from transga.space import GenomeSpace

# The others need a fixed list of decisions, which a genome of any length lacks.
_STRATEGIES = collections.ChainMap(plugins.STRATEGIES, dict.fromkeys(("ga", "random", "evolution")))


@dataclasses.dataclass(frozen=True)
class GeneticSearch(SearchConfig):
    """Search"""

    strategy: str = redefault(SearchConfig, "strategy", "ga", _STRATEGIES)
    reward_metric: str = redefault(SearchConfig, "reward_metric", "bleu")
    reward_scale: float = redefault(SearchConfig, "reward_scale", 30.0)
    generations: int = setting(5, "Rounds of offspring after the first population.", at_least=0)
    crossover_rate: float = setting(0.6, "Odds that two parents cross.", at_least=0, at_most=1)
    mutation_rate: float = setting(0.2, "Odds that a side mutates.", at_least=0, at_most=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.strategy == "ga" and len(listed(self.start_from)) > self.population_size:
            raise InputError("--start_from names more genomes than --population_size.")

    def strategy_class(self) -> type[Strategy]:
        if self.strategy == "ga":
            return GeneticStrategy
        return super().strategy_class()


class Member(NamedTuple):
    genome: str
    fitness: float  # Proportional to BLEU, or to 1 / perplexity; 0 for a child that has no score.


class GeneticStrategy(Strategy):
    """Proposal n is member n % size of generation n // size, so a generation trains in parallel."""

    space: GenomeSpace
    config: GeneticSearch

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
        self.generation, self._scored = self.generation + 1, {}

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
        first, second = children = list(map(Genome.parse, parents))
        if random.random() < self.config.crossover_rate:
            children = list(self.space.cross(first, second, random))
        for index, side in np.ndindex(2, 2):
            if random.random() < self.config.mutation_rate:
                children[index] = self.space.mutate(children[index], side, random)
        return children

    def _survivors(self, members: list[Member]) -> list[Member]:
        """The best, and then a roulette wheel. Copies survive only if there are too few others."""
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
