"""Strategies by name. Each is imported only when a study uses it."""

import pkgutil

from nmt_nas.search.strategies.base import Strategy

STRATEGIES = {
    "ppo": f"{__name__}.ppo:PPOStrategy",
    "random": f"{__name__}.random_search:RandomStrategy",
}


def strategy_class(name: str) -> type[Strategy]:
    found: type[Strategy] = pkgutil.resolve_name(STRATEGIES[name])
    return found
