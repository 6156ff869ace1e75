"""Which children go on to the next round."""

from collections.abc import Sequence

from nmt_nas.search.standings import Standing

# Up to a quarter of the places are kept for the best children that decode within these shares of
# the baseline's time. Otherwise the last round would hold no quick model, and the study no front.
_SHARES_OF_LATENCY = (0.5, 0.7, 0.35)
_PLACES_FOR_EACH_QUICK_ONE = 4


def promoted(ranked: Sequence[Standing], places: int) -> list[Standing]:
    """Chooses among the children of a round, which come best first among its baselines."""
    children = [one for one in ranked if not one.run.is_baseline]
    usual = min((one.latency_ms for one in ranked if one.run.is_baseline), default=0.0)
    chosen = []
    if usual:
        for share in _SHARES_OF_LATENCY[: places // _PLACES_FOR_EACH_QUICK_ONE]:
            chosen += [one for one in children if one.latency_ms <= share * usual][:1]
    ids = list(dict.fromkeys(one.run.id for one in [*chosen, *children]))[:places]
    return [one for one in children if one.run.id in ids]
