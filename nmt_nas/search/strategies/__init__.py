"""Strategies by name. Each of ours is imported only when a study uses it."""

import collections
import pkgutil
from typing import Any

from nmt_nas import plugins
from nmt_nas.search.strategies.base import Strategy

BUILT_IN: dict[str, Any] = {
    "ppo": f"{__name__}.ppo:PPOStrategy",
    "random": f"{__name__}.random_search:RandomStrategy",
    "evolution": f"{__name__}.evolution:EvolutionStrategy",
    "grid": f"{__name__}.grid:GridStrategy",
}
STRATEGIES = collections.ChainMap(plugins.STRATEGIES, BUILT_IN)


def strategy_class(name: str) -> type[Strategy]:
    found: type[Strategy] = plugins.STRATEGIES.get(name) or pkgutil.resolve_name(BUILT_IN[name])
    return found
