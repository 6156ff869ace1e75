"""Those of a list that nothing before them, or nothing cheaper, has beaten."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")


def record_holders(items: Iterable[Item], gain: Callable[[Item], float]) -> list[Item]:
    """Gives each item whose gain is higher than that of all before it."""
    holders: list[Item] = []
    for item in items:
        if not holders or gain(item) > gain(holders[-1]):
            holders.append(item)
    return holders


def pareto_front(
    items: Iterable[Item], cost: Callable[[Item], float], gain: Callable[[Item], float]
) -> list[Item]:
    """Gives those that no other beats in both, cheapest first."""
    return record_holders(sorted(items, key=lambda item: (cost(item), -gain(item))), gain)
