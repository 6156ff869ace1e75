"""Does a search's winner hold on the test set, over five fresh seeds?

The rows are those below, and dev data alone decides which model stands in each.
"""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.stock import latency, tutorial
from benchmarks.stock.searches import plan_comparison, search
from benchmarks.stock.trials import Lab, Row
from nmt_nas.search.compare.comparison import Comparison
from nmt_nas.search.compare.rows import Entrant, Role, make_rows
from nmt_nas.search.compare.trials import Trial
from nmt_nas.search.config import WorkerConfig
from nmt_nas.spaces.candidate import Candidate


class _Tried(NamedTuple):
    entrant: Entrant
    trials: Sequence[Trial]


def against_stock(lab: Lab, corpus: str) -> None:
    _judge(lab, corpus, _beside_stock(lab, corpus), "winner", "stock")


def against_random(lab: Lab, corpus: str) -> None:
    random = search(lab, corpus, "random").children[0].run.candidate
    tried = _beside_stock(lab, corpus, random=random)
    _judge(lab, corpus, tried, "winner", "random")
    _judge(lab, corpus, tried, "random", "stock")


def quick_against_stock(lab: Lab, corpus: str, study: str = "search", row: str = "quick") -> None:
    quick = _quick_point(lab, corpus, study)
    _judge(lab, corpus, _beside_stock(lab, corpus, **{row: quick}), row, "stock")


def against_the_tutorial(lab: Lab, corpus: str) -> None:
    """Stock's row says how much of the winner's lead is stock's."""
    task, tuned = tutorial.tuned(lab, corpus, search(lab, corpus).settings)
    planned, _ = plan_comparison(lab, corpus)
    of_tutorial = Comparison(task, [], planned.seeds, planned.metrics)
    theirs = _try(of_tutorial, {"tutorial": tuned}, lab.study_dir(corpus, "tutorial"))
    tried = _beside_stock(lab, corpus) | theirs
    for name in ("winner", "stock"):
        _judge(lab, corpus, tried, name, "tutorial")


def _beside_stock(lab: Lab, corpus: str, **others: Candidate) -> dict[str, _Tried]:
    """It works in the study's own comparison, whose table must begin with stock and the winner."""
    winner = search(lab, corpus).children[0].run.candidate
    planned, folder = plan_comparison(lab, corpus)
    return _try(planned, {"stock": Candidate(), "winner": winner, **others}, folder)


def _judge(lab: Lab, corpus: str, tried: Mapping[str, _Tried], name: str, other: str) -> None:
    planned, _ = plan_comparison(lab, corpus)
    work = functools.partial(_difference, planned, tried[name], tried[other])
    lab.table("verdicts").row({"corpus": corpus, "model": name, "against": other}, work)


def _quick_point(lab: Lab, corpus: str, study: str) -> Candidate:
    """Gives the front's best point that was timed at half of stock's time, or else its quickest."""
    standings = search(lab, corpus, study)
    shares = latency.front_times(lab, corpus, study)
    quick = [one for one in standings.front if shares[one.run.id] <= 1 / 2]
    point = quick[-1] if quick else min(standings.front, key=lambda one: shares[one.run.id])
    return point.run.candidate


def _try(like: Comparison, candidates: Mapping[str, Candidate], folder: Path) -> dict[str, _Tried]:
    """The first is the baseline. One that stands twice, or in an earlier row, is trained once."""
    entrants: dict[Candidate, Entrant] = {}
    for one in candidates.values():
        role = Role.FINALIST if entrants else Role.BASELINE
        entrants.setdefault(one, Entrant(one.label or "stock", one, role))
    comparison = Comparison(like.task, [*entrants.values()], like.seeds, like.metrics)
    comparison.run(folder, WorkerConfig())
    return {
        name: _Tried(entrants[one], comparison.trials(folder, entrants[one]))
        for name, one in candidates.items()
    }


def _difference(planned: Comparison, own: _Tried, other: _Tried) -> Row:
    entrants = [
        other.entrant._replace(role=Role.BASELINE),
        own.entrant._replace(role=Role.FINALIST),
    ]
    theirs, row = make_rows(planned.task, planned.metrics[0], entrants, [other.trials, own.trials])
    figures = {name: getattr(row, name) for name in ("difference", "low", "high", "verdict")}
    return {"changes": row.architecture, "bleu": row.mean, "their_bleu": theirs.mean, **figures}
