"""Hurdles, after So, Liang and Le (2019): a child goes on only if it keeps up with earlier ones."""

import math

import numpy as np

from nmt_nas.scores import Metric
from nmt_nas.search.config import SearchConfig
from nmt_nas.search.store import Store
from nmt_nas.search.task import Hurdle

# A hurdle's height is set from the latest scores at its step, once there are enough.
_FEWEST_SCORES = 4
_MOST_SCORES = 100


def hurdles_for(
    search: SearchConfig, metric: Metric, steps: int, store: Store, is_baseline: bool
) -> list[Hurdle]:
    """Gives the hurdles of a run that starts now. A baseline is scored at each, and passes all."""
    hurdle_steps = {round(share * steps) for share in search.hurdle_shares()} - {0, steps}
    hurdles = []
    for step in sorted(hurdle_steps):
        scores = store.latest_scores(step, metric.name, _MOST_SCORES)
        lowest = -math.inf
        highest = math.inf
        if len(scores) >= _FEWEST_SCORES and not is_baseline:
            if metric.lower_is_better:
                highest = float(np.quantile(scores, search.hurdle_pass_share))
            else:
                lowest = float(np.quantile(scores, 1 - search.hurdle_pass_share))
        hurdles.append(Hurdle(step, metric.name, lowest, highest))
    return hurdles
