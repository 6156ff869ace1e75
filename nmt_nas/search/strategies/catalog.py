"""The strategies that --strategy names, ours and plugins', and the settings that they declare."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from nmt_nas import plugins
from nmt_nas.errors import InputError
from nmt_nas.search.config import SearchConfig
from nmt_nas.search.strategies.base import Strategy
from nmt_nas.search.strategies.evolution import EvolutionStrategy
from nmt_nas.search.strategies.grid import GridStrategy
from nmt_nas.search.strategies.ppo import PPOStrategy
from nmt_nas.search.strategies.random_search import RandomStrategy
from nmt_nas.search.strategies.tpe import TPEStrategy
from nmt_nas.settings import Config, Groups, defaults_of, fields_of, redefault

BUILT_IN: Mapping[str, type[Strategy]] = {
    "ppo": PPOStrategy,
    "random": RandomStrategy,
    "evolution": EvolutionStrategy,
    "grid": GridStrategy,
    "tpe": TPEStrategy,
}


@dataclasses.dataclass(frozen=True)
class SearchSettings(SearchConfig):
    """Search"""

    STRATEGIES: ClassVar[Mapping[str, type[Strategy]]] = BUILT_IN  # A binary may have others.

    @classmethod
    def strategies(cls) -> dict[str, type[Strategy]]:
        return plugins.beside(cls.STRATEGIES, plugins.STRATEGIES)

    @classmethod
    def with_strategies(cls, other_groups: Groups = ()) -> type[Self]:
        """Makes the subclass that also has the settings of every strategy now registered.

        All are there, and not only the chosen one's, so that one preset can tune several.
        """
        strategies = cls.strategies()
        _check_names_differ(strategies, [cls, *other_groups])
        declared = tuple(dict.fromkeys(strategy.SETTINGS for strategy in strategies.values()))
        joined: type[Self] = _joined(cls, declared, tuple(strategies))
        return joined

    def strategy_class(self) -> type[Strategy]:
        return self.strategies()[self.strategy]


def _joined(base: type[Config], groups: tuple[type[Config], ...], names: tuple[str, ...]) -> Any:
    def is_extended(group: type[Config]) -> bool:
        return any(other is not group and issubclass(other, group) for other in (*groups, base))

    bases = (*(group for group in groups if not is_extended(group)), base)
    strategy = redefault(base, "strategy", defaults_of([base])["strategy"], choices=names)
    return dataclasses.make_dataclass(
        base.__name__,
        [("strategy", str, strategy)],
        bases=bases,
        namespace={"__doc__": base.__doc__},
        frozen=True,
    )


def _check_names_differ(strategies: Mapping[str, type[Strategy]], groups: Groups) -> None:
    """Strategies may share a setting by inheriting it. Then it is the same field."""
    known = fields_of(groups)
    for name, strategy in strategies.items():
        for setting_name, field in fields_of([strategy.SETTINGS]).items():
            if known.setdefault(setting_name, field) is not field:
                raise InputError(
                    f"The strategy {name} declares --{setting_name}, which is taken. Rename it."
                )
