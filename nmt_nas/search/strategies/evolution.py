"""Ageing evolution (Real et al. 2019): mutate the best of a few, and retire the oldest."""

from nmt_nas.search.strategies.base import Proposal, Strategy, StrategyState


class EvolutionStrategy(Strategy):
    def begin(self) -> None:
        self.population: list[tuple[str, float]] = []  # Architectures and rewards, oldest first.

    def ask(self, proposal_id: int) -> Proposal:
        random, size = self.random(proposal_id), self.config.population_size
        if len(self.population) < size:
            return Proposal(proposal_id, self.space.sample(random))
        rivals = random.choice(size, min(size, self.config.tournament_size), replace=False)
        parent, _ = max((self.population[i] for i in rivals), key=lambda member: member[1])
        return Proposal(proposal_id, self.space.neighbor(parent, random), {"parents": [parent]})

    def tell(self, proposal: Proposal, reward: float | None) -> None:
        if reward is not None:
            joined = [*self.population, (proposal.architecture, reward)]
            self.population = joined[-self.config.population_size :]

    def state(self) -> StrategyState:
        return StrategyState({"population": self.population})

    def restore(self, state: StrategyState) -> None:
        self.population = [(text, reward) for text, reward in state.values["population"]]
