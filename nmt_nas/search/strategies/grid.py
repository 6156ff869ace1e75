"""Every distinct child of a space, once. Programs come shortest first."""

import itertools
import math

from nmt_nas.search.strategies.base import Pause, Proposal, Strategy
from nmt_nas.spaces.notation import listed
from nmt_nas.spaces.space import DecisionSpace

# To count what is left, it reads at most so many strings at a time: a space may have millions.
_READ_AHEAD = 2000


class GridStrategy(Strategy):
    SPACE = DecisionSpace
    space: DecisionSpace

    def begin(self) -> None:
        self._unread = self.space.everything()
        self._keys: set[str] = set()
        self._distinct: list[str] = []
        self._has_read_all = False

    def ask(self, proposal_id: int) -> Proposal | Pause:
        index = max(0, proposal_id - self._first_id)
        self._read(until_count=index + 1)
        if index >= len(self._distinct):
            return Pause.FINISHED
        return Proposal(proposal_id, self._distinct[index])

    def proposals_left(self, next_id: int, enough: int) -> float:
        self._read(until_count=next_id + enough + 1, most_strings=_READ_AHEAD)
        if not self._has_read_all:
            return math.inf
        return self._first_id + len(self._distinct) - next_id

    @property
    def _first_id(self) -> int:
        """The space's origin, and the architectures of --start_from, take the ids before it."""
        return len(listed(f"{self.space.origin};{self.config.start_from}"))

    def _read(self, until_count: int, most_strings: int | None = None) -> None:
        for _ in itertools.islice(itertools.count(), most_strings):
            if len(self._distinct) >= until_count:
                return
            architecture = next(self._unread, None)
            if architecture is None:
                self._has_read_all = True
                return
            key = self.space.cache_key(architecture)
            if key not in self._keys:
                self._keys.add(key)
                self._distinct.append(architecture)
