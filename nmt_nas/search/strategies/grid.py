"""Every distinct form of a space, once. Programs come shortest first."""

from nmt_nas.search.strategies.base import Pause, Proposal, Strategy
from nmt_nas.spaces.space import DecisionSpace, listed


class GridStrategy(Strategy):
    space: DecisionSpace

    def begin(self) -> None:
        self._unread = self.space.everything()
        self._keys: set[str] = set()
        self._forms: list[str] = []

    def ask(self, proposal_id: int) -> Proposal | Pause:
        index = max(0, proposal_id - len(listed(self.config.start_from)))
        while index >= len(self._forms):
            if (architecture := next(self._unread, None)) is None:
                return Pause.FINISHED
            if (key := self.space.cache_key(architecture)) not in self._keys:
                self._keys.add(key)
                self._forms.append(architecture)
        return Proposal(proposal_id, self._forms[index])
