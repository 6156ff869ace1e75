"""The numbers behind a report's charts."""

import difflib
import itertools
import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from scipy.special import entr, softmax

from nmt_nas.search.fronts import record_holders
from nmt_nas.search.runs import Run
from nmt_nas.search.strategies.base import Proposal, Strategy

Proposals = Sequence[tuple[Proposal, int]]  # Each with the id of its run.
Logits = Sequence[Sequence[float]]  # Of one proposal: for each decision, its options'.
_NEAR_DUPLICATE = 0.75  # The share of their words that two architectures have in common.


def best_so_far(runs: Sequence[Run]) -> list[Run]:
    """The complete children that had the highest reward when they finished."""
    children = (run for run in runs if run.is_complete and not run.is_baseline)
    in_order = sorted(children, key=lambda run: run.minute or 0)
    return record_holders(in_order, lambda run: run.reward or 0)


def unlike(runs: Sequence[Run], count: int) -> list[Run]:
    """Takes the first few, but passes over one that is nearly the same as one already taken."""
    taken: list[Run] = []
    for run in runs:
        if len(taken) == count:
            break
        if not any(_likeness(run, other) >= _NEAR_DUPLICATE for other in taken):
            taken.append(run)
    return taken


def _likeness(first: Run, second: Run) -> float:
    ours, theirs = (re.split(r"[ ,]", run.architecture) for run in (first, second))
    return difflib.SequenceMatcher(None, ours, theirs, autojunk=False).ratio()


def are_new(run_ids: Sequence[int], known: Collection[int] = ()) -> list[bool]:
    """Tells, for each proposal, whether it is the first of its run."""
    seen = set(known)
    is_new = []
    for run_id in run_ids:
        is_new.append(run_id not in seen)
        seen.add(run_id)
    return is_new


def share_that_is_new(proposals: Proposals, runs: Sequence[Run], window: int) -> np.ndarray:
    """At each proposal, among the last `window`."""
    baselines = [run.id for run in runs if run.is_baseline]
    is_new = are_new([run_id for _, run_id in proposals], baselines)
    totals = np.convolve(is_new, np.ones(window))[: len(is_new)]
    return totals / np.minimum(np.arange(1, len(is_new) + 1), window)


def entropies(by_proposal: Sequence[Logits]) -> list[float]:
    """Gives the controller's entropy, in bits a decision, when it made each proposal."""

    def bits(logits: Logits) -> float:
        return float(np.mean([entr(softmax(row)).sum() for row in logits]) / np.log(2))

    return list(map(bits, by_proposal))


def option_odds(by_proposal: Sequence[Logits]) -> list[np.ndarray]:
    """Gives, for each decision, the controller's mean odds of each option over these proposals."""
    return [softmax(logits, axis=1).mean(axis=0) for logits in zip(*by_proposal, strict=True)]


def generations(
    fresh: Strategy, proposals: Proposals, runs: Sequence[Run]
) -> Iterator[list[float]]:
    """Each population's rewards, by telling a new strategy all that the study's was told."""
    ended = {run.id: run.reward for run in runs if run.finished}
    for proposal, run in itertools.takewhile(lambda pair: pair[1] in ended, proposals):
        fresh.tell(proposal, ended[run])
        if rewards := fresh.generation_rewards():
            yield rewards
