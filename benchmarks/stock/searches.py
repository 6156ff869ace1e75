"""Three hours of --space=model for a final model of T / 2, and whether its winner holds."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.agreement import spearman
from benchmarks.stock.trials import Lab, Row
from nmt_nas import api
from nmt_nas.api import comparing, planning
from nmt_nas.search.compare.choice import DevChoice
from nmt_nas.search.compare.comparison import Comparison
from nmt_nas.search.compare.rows import Entrant, Role, make_rows
from nmt_nas.search.compare.trials import Trial
from nmt_nas.search.config import WorkerConfig
from nmt_nas.search.standings import Standing, Standings
from nmt_nas.search.store import Store
from nmt_nas.search.study_format import STUDY_FILE
from nmt_nas.settings import Values
from nmt_nas.spaces.candidate import Candidate
from nmt_nas.translation.search_task import TranslationTask
from nmt_nas.translation.settings import TranslationSettings

SEARCH_MINUTES = 180
_SEEDS = 5
_CANDIDATES = 16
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


def search(lab: Lab, corpus: str, name: str = "search", **flags: object) -> Standings:
    """Runs or resumes a study. One that has ended returns at once."""
    folder = lab.study_dir(corpus, name)
    keywords: Values = {"out_dir": folder, "data_dir": lab.data_dir(corpus)}
    if not (folder / STUDY_FILE).exists():  # A study keeps the T of the machine that began it.
        budget = {"train_minutes": lab.minutes("T/2"), "max_minutes": SEARCH_MINUTES}
        keywords = {"preset": "stock_search", **budget, **flags, **keywords}
    api.search(**keywords)
    with Store(folder) as store:
        return Standings(store)


def random_first_round(lab: Lab, corpus: str) -> tuple[Values, list[Standing]]:
    """Gives the random search's settings, and its children but for the leader's variants.

    A study that has begun its second round need not end first.
    """
    folder = lab.study_dir(corpus, "random")
    if not _has_heats(folder):
        search(lab, corpus, "random", strategy="random")
    with Store(folder) as store:
        standings = Standings(store)
        proposed = store.proposed_ids()
    return standings.settings, [one for one in standings.by_stage[0] if one.run.id in proposed]


def judge(lab: Lab, corpus: str, with_random: bool = False) -> None:
    """Fixes every entrant on dev data, and then scores each on the test set, on fresh seeds."""
    standings = search(lab, corpus)
    chosen = {"winner": standings.children[0], "quick": _quick_point(standings)}
    if with_random:
        chosen["random"] = search(lab, corpus, "random", strategy="random").children[0]
    candidates = {name: one.run.candidate for name, one in chosen.items() if one}
    tutorial = _tuned_tutorial(lab, corpus, standings.settings["train_minutes"])

    planned, folder = _plan_comparison(lab, corpus)
    tried = dict(_try(planned, {"stock": Candidate(), **candidates}, folder))
    of_tutorial = Comparison(tutorial, [], planned.seeds, planned.metrics)
    tried |= _try(of_tutorial, {"tutorial": Candidate()}, lab.study_dir(corpus, "tutorial"))

    pairs = [("winner", other) for other in ("tutorial", "stock", "random")]
    for name, other in [*pairs, ("stock", "tutorial"), ("quick", "stock")]:
        if name in tried and other in tried:
            key = {"corpus": corpus, "model": name, "against": other}
            work = functools.partial(_difference, planned, tried[name], tried[other])
            lab.table("verdicts").row(key, work)


def train_as_long(lab: Lab, corpus: str) -> None:
    flags = {"preset": "stock", "train_minutes": SEARCH_MINUTES}
    data_dir = lab.data_dir(corpus)
    work = functools.partial(lab.train, data_dir, flags, scores_test=True, is_timed=False)
    lab.table("as_long_as_a_search").row({"corpus": corpus}, work)


def first_round_against_last(lab: Lab, corpus: str) -> None:
    """Trains the random search's first children to the end. No score has chosen them."""
    settings, ranked = random_first_round(lab, corpus)
    children = [one for one in ranked if not one.run.is_baseline]
    children = sorted(children, key=lambda one: one.run.id)[:_CANDIDATES]
    entrants = [Entrant(one.run.architecture, one.run.candidate, Role.FINALIST) for one in children]
    folder = lab.study_dir(corpus, "random") / "to_the_end"
    race = {"corpus": corpus, "cap_dropout": settings["cap_dropout"]}

    @functools.cache
    def last_round() -> DevChoice:
        planned, _ = _plan_comparison(lab, corpus, "random")
        choice = DevChoice(planned.task, entrants, [settings["random_seed"]], planned.metrics[0])
        choice.run(folder, WorkerConfig())
        return choice

    def scores(child: Standing, entrant: Entrant) -> Row:
        (trial,) = last_round().trials(folder, entrant)
        last = 0.0 if trial.diverged else trial.dev["sacrebleu"]
        return {"first_bits_per_character": child.score, "last_sacrebleu": last}

    rows = []
    for child, entrant in zip(children, entrants, strict=True):
        key = {**race, "changes": child.run.architecture}
        work = functools.partial(scores, child, entrant)
        rows.append(lab.table("first_and_last_rounds").row(key, work))

    first = [-float(row["first_bits_per_character"]) for row in rows]
    last = [float(row["last_sacrebleu"]) for row in rows]
    agreement = functools.partial(spearman, first, last)
    lab.table("rounds").row({**race, "candidates": len(rows)}, agreement)


def _plan_comparison(lab: Lab, corpus: str, name: str = "search") -> tuple[Comparison, Path]:
    keywords: Values = {"study_dir": lab.study_dir(corpus, name), "seeds": _SEEDS}
    given = api.NMT_NAS.read("compare", keywords, data_dir=lab.data_dir(corpus))
    return comparing.plan(api.NMT_NAS, given)


def _has_heats(folder: Path) -> bool:
    if not (folder / STUDY_FILE).exists():
        return False
    with Store(folder) as store:
        return bool(store.records.heats(round_index=1))


def _quick_point(standings: Standings) -> Standing | None:
    """Gives the best point of the front that decodes in half of stock's time, if there is one."""
    assert standings.baseline, "Stock runs in every round."
    quick = [one for one in standings.front if one.latency_ms <= standings.baseline.latency_ms / 2]
    return quick[-1] if quick else None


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


def _try(
    like: Comparison, candidates: dict[str, Candidate], folder: Path
) -> Iterator[tuple[str, _Tried]]:
    """Two names may have one candidate, which is trained once."""
    entrants = {
        one: Entrant(one.label or "stock", one, Role.FINALIST) for one in candidates.values()
    }
    comparison = Comparison(like.task, [*entrants.values()], like.seeds, like.metrics)
    comparison.run(folder, WorkerConfig())
    for name, candidate in candidates.items():
        yield name, _Tried(entrants[candidate], comparison.trials(folder, entrants[candidate]))


def _difference(planned: Comparison, own: _Tried, other: _Tried) -> Row:
    entrants = [other.entrant._replace(role=Role.BASELINE), own.entrant]
    theirs, row = make_rows(planned.task, planned.metrics[0], entrants, [other.trials, own.trials])
    figures = {name: getattr(row, name) for name in ("difference", "low", "high", "verdict")}
    return {"changes": row.architecture, "bleu": row.mean, "their_bleu": theirs.mean, **figures}
