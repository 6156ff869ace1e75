"""Optuna's tree-structured Parzen estimator (Bergstra et al. 2011).

It proposes choices that are common among the best children so far, and rare among the others.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from nmt_nas.search.strategies.base import Proposal, Strategy, StrategyState
from nmt_nas.settings import Config, setting
from nmt_nas.spaces.space import DecisionSpace

_MOST_REMEMBERED = 500  # Past this, it forgets the oldest of the worse half.
_TRIES_FOR_A_NEW_FORM = 20


@dataclasses.dataclass(frozen=True)
class TPESettings(Config):
    tpe_random_children: int = setting(16, "TPE draws so many at random first.", at_least=1)


class Seen(NamedTuple):
    key: str  # Its space's cache key.
    choices: list[int]
    reward: float


class TPEStrategy(Strategy):
    SETTINGS = TPESettings
    SPACE = DecisionSpace
    space: DecisionSpace
    config: TPESettings

    def begin(self) -> None:
        self._seen: list[Seen] = []  # Oldest first.

    def ask(self, proposal_id: int) -> Proposal:
        random = self.random(proposal_id)
        if len(self._seen) < self.config.tpe_random_children:
            choices = self.space.draw(random)
        else:
            choices = _suggest(self.space, self._seen, seed=int(random.integers(2**31)))
        # Among few options, it would go on proposing its best child, and learn nothing more.
        known = {seen.key for seen in self._seen}
        for _ in range(_TRIES_FOR_A_NEW_FORM):
            if self.space.cache_key(self.space.architecture(choices)) not in known:
                break
            decision = random.integers(len(choices))
            choices[decision] = int(random.integers(len(self.space.decisions[decision])))
        return Proposal(proposal_id, self.space.architecture(choices), {"choices": choices})

    def adopt(self, proposal_id: int, architecture: str) -> Proposal:
        return Proposal(proposal_id, architecture, {"choices": self.space.choices(architecture)})

    def tell(self, proposal: Proposal, reward: float | None) -> None:
        key = self.space.cache_key(proposal.architecture)
        if reward is None or any(seen.key == key for seen in self._seen):
            return
        self._seen.append(Seen(key, proposal.notes["choices"], reward))
        if len(self._seen) > _MOST_REMEMBERED:
            median = sorted(seen.reward for seen in self._seen)[len(self._seen) // 2]
            self._seen.remove(next(seen for seen in self._seen if seen.reward <= median))

    def state(self) -> StrategyState:
        return StrategyState({"seen": list(self._seen)})

    def restore(self, state: StrategyState) -> None:
        self._seen = [Seen(*seen) for seen in state.values["seen"]]


def _suggest(space: DecisionSpace, history: Sequence[Seen], seed: int) -> list[int]:
    """Our store is the record, so Optuna's study is built anew for each proposal."""
    import optuna  # It is slow to import.

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions: dict[str, Any] = {}
    for number, options in enumerate(space.decisions):
        if _are_rising_numbers(options):  # Then a good option speaks for those beside it.
            distributions[str(number)] = optuna.distributions.IntDistribution(0, len(options) - 1)
        else:
            indices = range(len(options))
            distributions[str(number)] = optuna.distributions.CategoricalDistribution(indices)
    sampler = optuna.samplers.TPESampler(n_startup_trials=0, multivariate=True, seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for seen in history:
        values = dict(zip(distributions, seen.choices, strict=True))
        study.add_trial(
            optuna.trial.create_trial(params=values, distributions=distributions, value=seen.reward)
        )
    suggested = study.ask(distributions).params
    return [int(suggested[name]) for name in distributions]


def _are_rising_numbers(options: Sequence[str]) -> bool:
    try:
        numbers = list(map(float, options))
    except ValueError:
        return False
    return numbers == sorted(numbers)
