"""`stock`'s test scores, for each budget and three seeds."""

import functools
from collections.abc import Sequence

from benchmarks.stock.trials import Lab

_SEEDS = (1, 2, 3)


def train(lab: Lab, corpus: str, budgets: Sequence[str], precision: str = "float32") -> None:
    data_dir = lab.data_dir(corpus)
    for budget in budgets:
        for seed in _SEEDS:
            key = {"corpus": corpus, "budget": budget, "precision": precision, "seed": seed}
            flags = {"precision": precision, "random_seed": seed}
            work = functools.partial(lab.train_stock, data_dir, budget, flags, scores_test=True)
            lab.table("stock").row(key, work)
