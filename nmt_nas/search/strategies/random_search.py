"""Uniform random search: the control for every other strategy."""

from nmt_nas.search.strategies.base import Proposal, Strategy


class RandomStrategy(Strategy):
    def ask(self, proposal_id: int) -> Proposal:
        return Proposal(proposal_id, self.space.sample(self.random(proposal_id)))
