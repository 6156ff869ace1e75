"""Uniform random search: the control for every other strategy."""

import numpy as np

from nmt_nas.search.strategies.base import Proposal, Strategy, StrategyState


class RandomStrategy(Strategy):
    def begin(self) -> None:
        """Has no state."""

    def ask(self, proposal_id: int) -> Proposal:
        random = np.random.default_rng([self.seed, proposal_id])
        return Proposal(proposal_id, self.space.sample(random))

    def tell(self, proposal: Proposal, reward: float | None) -> None:
        """Learns nothing."""

    def state(self) -> StrategyState:
        return StrategyState()

    def restore(self, state: StrategyState) -> None:
        """Has no state."""
