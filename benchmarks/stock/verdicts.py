"""Does a search's winner hold on the test set, over five fresh seeds?

The rows are those below, and dev data alone decides which model stands in each.
"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.stock import latency
from benchmarks.stock.searches import plan_comparison, search
from benchmarks.stock.trials import Lab, Row
from nmt_nas import api
from nmt_nas.api import planning
from nmt_nas.search.compare.comparison import Comparison
from nmt_nas.search.compare.rows import Entrant, Role, make_rows
from nmt_nas.search.compare.trials import Trial
from nmt_nas.search.config import WorkerConfig
from nmt_nas.search.standings import Standing, Standings
from nmt_nas.settings import Values
from nmt_nas.spaces.candidate import Candidate
from nmt_nas.translation.search_task import TranslationTask
from nmt_nas.translation.settings import TranslationSettings

# It decodes as stock does, and spends none of its time on dev scores before the end.
_TUTORIAL = {
    "preset": "multi30k",
    "infer_mode": "beam_search",
    "beam_width": 5,
    "length_penalty_weight": 1.0,
    "steps_per_checkpoint": 10**6,
}
_TUTORIAL_WIDTHS = (128, 192, 256)


class _Tried(NamedTuple):
    entrant: Entrant
    trials: Sequence[Trial]


def against_stock(lab: Lab, corpus: str) -> None:
    _judge(lab, corpus, {"winner": _winner(lab, corpus), "stock": Candidate()})


def against_random(lab: Lab, corpus: str) -> None:
    random = search(lab, corpus, "random", strategy="random").children[0].run.candidate
    _judge(lab, corpus, {"winner": _winner(lab, corpus), "random": random})


def quick_against_stock(lab: Lab, corpus: str) -> None:
    quick = _quick_point(lab, corpus, search(lab, corpus)).run.candidate
    _judge(lab, corpus, {"quick": quick, "stock": Candidate()})


def against_the_tutorial(lab: Lab, corpus: str) -> None:
    """Stock's row says how much of the winner's lead is stock's."""
    minutes = search(lab, corpus).settings["train_minutes"]
    task = _tuned_tutorial(lab, corpus, minutes)
    planned, folder = plan_comparison(lab, corpus)
    of_tutorial = Comparison(task, [], planned.seeds, planned.metrics)
    (tutorial,) = _try(of_tutorial, [Candidate()], lab.study_dir(corpus, "tutorial"))

    ours = {"winner": _winner(lab, corpus), "stock": Candidate()}
    for name, tried in zip(ours, _try(planned, [*ours.values()], folder), strict=True):
        key = {"corpus": corpus, "model": name, "against": "tutorial"}
        lab.table("verdicts").row(key, functools.partial(_difference, planned, tried, tutorial))


def _judge(lab: Lab, corpus: str, pair: dict[str, Candidate]) -> None:
    """Compares the first with the second."""
    planned, folder = plan_comparison(lab, corpus)
    own, other = _try(planned, [*pair.values()], folder)
    name, other_name = pair
    key = {"corpus": corpus, "model": name, "against": other_name}
    lab.table("verdicts").row(key, functools.partial(_difference, planned, own, other))


def _winner(lab: Lab, corpus: str) -> Candidate:
    return search(lab, corpus).children[0].run.candidate


def _quick_point(lab: Lab, corpus: str, standings: Standings) -> Standing:
    """Gives the front's best point that was timed at half of stock's time, or else its quickest."""
    shares = latency.front_times(lab, corpus)
    quick = [one for one in standings.front if shares[one.run.id] <= 1 / 2]
    return quick[-1] if quick else min(standings.front, key=lambda one: shares[one.run.id])


def _tuned_tutorial(lab: Lab, corpus: str, minutes: float) -> TranslationTask:
    """It gets the same subwords, beam and time, and the best of three widths on dev data."""
    data_dir = lab.data_dir(corpus)

    def flags(width: int) -> Values:
        return {**_TUTORIAL, "train_minutes": minutes, "num_units": width}

    def dev_score(width: int) -> float:
        work = functools.partial(lab.train, data_dir, flags(width))
        row = lab.table("tutorial_on_dev").row({"corpus": corpus, "num_units": width}, work)
        return float(row.get("dev_sacrebleu") or 0)

    given = api.NMT_NAS.read("train", flags(max(_TUTORIAL_WIDTHS, key=dev_score)))
    settings = planning.plan(api.NMT_NAS, given.layers, data_dir).settings
    assert isinstance(settings, TranslationSettings)
    return TranslationTask.open(Path(data_dir), settings)


def _try(like: Comparison, candidates: Sequence[Candidate], folder: Path) -> list[_Tried]:
    """A candidate that stands twice, or in an earlier row, is trained once."""
    entrants = {one: Entrant(one.label or "stock", one, Role.FINALIST) for one in candidates}
    comparison = Comparison(like.task, [*entrants.values()], like.seeds, like.metrics)
    comparison.run(folder, WorkerConfig())
    return [_Tried(entrants[one], comparison.trials(folder, entrants[one])) for one in candidates]


def _difference(planned: Comparison, own: _Tried, other: _Tried) -> Row:
    entrants = [other.entrant._replace(role=Role.BASELINE), own.entrant]
    theirs, row = make_rows(planned.task, planned.metrics[0], entrants, [other.trials, own.trials])
    figures = {name: getattr(row, name) for name in ("difference", "low", "high", "verdict")}
    return {"changes": row.architecture, "bleu": row.mean, "their_bleu": theirs.mean, **figures}
