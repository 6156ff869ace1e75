"""How `auto` splits its time between a search and the final model.

While more training still helps, it beats a search: the smallest race costs some twenty final
models. So a search gets only the time that is left once training has stopped paying.
"""

import math
from pathlib import Path
from typing import NamedTuple

from nmt_nas.api import planning, searching
from nmt_nas.api.nmt_nas_binary import NMT_NAS
from nmt_nas.api.planner import Planner
from nmt_nas.errors import InputError
from nmt_nas.limits import Limits
from nmt_nas.settings import Values
from nmt_nas.spaces.catalog import MODEL_SPACE

USEFUL_PASSES = 60  # Over the corpus. Past them, `auto` expects little of more training.
_LEAST_MINUTES = 0.5
_AMPLE_MINUTES = 1000  # In which any model can start.
_GROWTH = 1.25
# Scoring, timing and exporting trace the model again, which takes this share of its start-up.
_STARTS_TO_FINISH = 1.0


class Split(NamedTuple):
    search_minutes: float  # 0 is no search.
    train_minutes: float
    closing_minutes: float  # For the test set, the export and the report.
    reason: str  # For not searching.


def split_time(data_dir: Path, limits: Limits, minutes: float) -> Split:
    planner = _stock(data_dir, limits, max(minutes, _LEAST_MINUTES))
    closing = _closing_minutes(planner)
    available = minutes - closing
    passes = _passes(planner, available)
    if not passes:
        raise InputError(
            "--max_minutes leaves no time to train, after preparing the data and before scoring "
            "and exporting. Run the command again with more."
        )
    if passes < USEFUL_PASSES:
        reason = f"the time buys {passes:.2g} passes over the corpus, so more training pays better"
        return Split(0, available, closing, reason)

    useful = _LEAST_MINUTES
    while _passes(planner, useful) < USEFUL_PASSES and useful < available:
        useful = round(useful * _GROWTH, 2)
    given = NMT_NAS.read("search", search_keywords(data_dir, limits, useful))
    needed = searching.study_for(NMT_NAS, given, saved={}).least_minutes()
    if needed > available - useful:
        reason = f"the smallest useful one needs about {math.ceil(needed + useful)} minutes in all"
        return Split(0, available, closing, reason)
    return Split(round(available - useful, 2), useful, closing, "")


def search_keywords(data_dir: Path, limits: Limits, train_minutes: float) -> Values:
    own = {"space": MODEL_SPACE, "data_dir": data_dir, "train_minutes": train_minutes}
    return {**own, **limits.values()}


def _stock(data_dir: Path, limits: Limits, minutes: float) -> Planner:
    given = NMT_NAS.read("train", limits.values(), preset="stock", train_minutes=_AMPLE_MINUTES)
    planner = planning.plan(NMT_NAS, given.layers, str(data_dir)).planner
    assert planner, "Stock always has one."
    return planner.with_minutes(minutes)


def _passes(planner: Planner, minutes: float) -> float:
    """Gives those that stock makes in that time, which is 0 if it cannot start."""
    if minutes <= 0:
        return 0.0
    try:
        settings = planner.with_minutes(minutes).settings_for({})
    except InputError:
        return 0.0
    return settings.training.num_train_steps / planner.estimator.estimate(settings).steps_per_epoch


def _closing_minutes(planner: Planner) -> float:
    folder = planner.estimator.folder
    dev_pairs, test_pairs = (sum(1 for _ in folder.pairs(split)) for split in ("dev", "test"))
    estimate = planner.estimator.estimate(planner.sized({}))
    scoring_seconds = estimate.scoring_seconds * test_pairs / dev_pairs
    return (scoring_seconds + _STARTS_TO_FINISH * estimate.start_seconds) / 60
