"""How many random architectures fail to train, under `stock`'s recipe."""

import functools
import statistics

import numpy as np

from benchmarks.stock.trials import Lab
from nmt_nas.cli.app import print_json
from nmt_nas.spaces.block_space import BlockSpace

_MODELS = 30
_FIRST_SEED = 100


def train_random_models(lab: Lab) -> None:
    rows = []
    for seed in range(_FIRST_SEED, _FIRST_SEED + _MODELS):
        blocks = BlockSpace().sample(np.random.default_rng(seed))
        # Only the perplexity is judged, so no time goes to a beam.
        flags = {"blocks": blocks, "infer_mode": "greedy"}
        work = functools.partial(lab.train_stock, lab.multi30k_dir, "T/6", flags)
        rows.append(lab.table("steadiness").row({"seed": seed, "blocks": blocks}, work))

    perplexities = [float(row.get("dev_perplexity") or "inf") for row in rows]
    median = statistics.median(perplexities)
    failures = sum(perplexity > 2 * median for perplexity in perplexities)
    print_json({"median_perplexity": median, "diverged_or_over_twice_that": failures})
