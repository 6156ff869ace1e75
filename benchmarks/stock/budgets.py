"""`stock`'s scores on three seeds: for each budget, and for each version of its plan."""

import functools
from collections.abc import Sequence

from benchmarks.stock.searches import stock_by_formula
from benchmarks.stock.trials import SHARES_OF_T, Lab
from nmt_nas.translation.budget import PLAN_VERSION

_SEEDS = (1, 2, 3)


def train(lab: Lab, corpus: str, budgets: Sequence[str], precision: str = "float32") -> None:
    data_dir = lab.data_dir(corpus)
    for budget in budgets:
        for seed in _SEEDS:
            key = {"corpus": corpus, "budget": budget, "precision": precision, "seed": seed}
            flags = {"precision": precision, "random_seed": seed}
            work = functools.partial(lab.train_stock, data_dir, budget, flags, scores_test=True)
            lab.table("stock").row(key, work)


def compare_plan_versions(lab: Lab) -> None:
    """Scores dev data alone. T and the speed are those of the races' machine."""
    study = lab.standings("raw_multi30k").settings
    minutes = study["train_minutes"] / SHARES_OF_T["T/2"]
    for seed in _SEEDS:
        for version in range(1, PLAN_VERSION + 1):
            flags = {"train_minutes": minutes, "random_seed": seed}
            saved = {**study, "plan_version": version}
            settings = stock_by_formula(lab.multi30k_dir, flags, saved)
            key = {"plan_version": version, "seed": seed, "dropout": settings["dropout"]}
            work = functools.partial(lab.train, lab.multi30k_dir, settings, is_timed=False)
            lab.table("plan_versions").row(key, work)
