"""Hurdles, after So, Liang and Le (2019): a child goes on only if it keeps up with earlier ones."""

import math

import numpy as np

from nmt_nas.search.config import SearchConfig
from nmt_nas.search.store import Store
from nmt_nas.search.task import Hurdle

_FEWEST_SCORES, _MOST_SCORES = 4, 100  # The latest, from which a hurdle's height is set.


def hurdles_for(search: SearchConfig, steps: int, store: Store, is_baseline: bool) -> list[Hurdle]:
    """A baseline is scored at each, and passes them all."""
    hurdles = []
    for step in sorted({round(share * steps) for share in search.hurdle_shares()} - {0, steps}):
        scores = store.latest_scores(step, search.reward_metric, _MOST_SCORES)
        hurdle = Hurdle(step, search.reward_metric, -math.inf, math.inf)
        if len(scores) >= _FEWEST_SCORES and not is_baseline:
            share = search.hurdle_pass_share
            if search.lower_is_better:
                hurdle = hurdle._replace(highest=float(np.quantile(scores, share)))
            else:
                hurdle = hurdle._replace(lowest=float(np.quantile(scores, 1 - share)))
        hurdles.append(hurdle)
    return hurdles
