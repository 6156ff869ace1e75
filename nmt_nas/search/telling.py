"""When a strategy hears the rewards of its proposals."""

from nmt_nas.search.monitor import Monitor
from nmt_nas.search.rewards import Rewards
from nmt_nas.search.runs import Run
from nmt_nas.search.store import Store, Told
from nmt_nas.search.strategies.base import Proposal, Strategy


class Teller:
    """Without a `lag`, it tells each reward as it arrives.

    With one, proposal n is made knowing the rewards up to proposal n - lag, and no later one. The
    study is then the same in whatever order its workers finish.
    """

    def __init__(
        self, strategy: Strategy, store: Store, rewards: Rewards, monitor: Monitor, lag: int
    ) -> None:
        self.untold = store.count_untold()
        self._strategy = strategy
        self._store = store
        self._rewards = rewards
        self._monitor = monitor
        self._lag = lag

    def has_ended(self, run: Run) -> None:
        """Call it in the transaction that stores the run's end, or a repeat of its proposal."""
        if run.state.is_final:
            for proposal in self._store.take_proposals(run, Told.FAILURE_BEING_RETRIED):
                self._strategy.revise(proposal, run.reward or 0.0)
        if not self._lag:
            for proposal in self._store.take_proposals(run, Told.NOTHING):
                self._tell(proposal, run)
        self._store.save_strategy(self._strategy.state())

    def catch_up(self) -> bool:
        """Tells what the next proposal must know. Gives False if a child has to end first."""
        while 0 < self._lag <= self.untold:
            if not self.tell_oldest():
                return False
        return True

    def tell_oldest(self) -> bool:
        """Gives False if no reward is held back, or if the oldest proposal's is still to come."""
        oldest = self._store.oldest_untold() if self._lag else None
        if not oldest:
            return False
        proposal, run = oldest
        if run.state.is_pending:
            return False
        with self._store.transaction():
            self._store.mark_told(proposal)
            self._tell(proposal, run)
            self._store.save_strategy(self._strategy.state())
        return True

    def _tell(self, proposal: Proposal, run: Run) -> None:
        self._strategy.tell(proposal, run.reward)
        self.untold -= 1
        if rewards := self._strategy.generation_rewards():
            self._monitor.announce_generation(*self._rewards.best_and_median(rewards))
