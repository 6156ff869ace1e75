"""Three hours of --space=model for a final model of T / 2, and how well its rounds agree."""

import functools
from pathlib import Path

from benchmarks.agreement import spearman
from benchmarks.stock.trials import Lab, Row
from nmt_nas import api
from nmt_nas.api import comparing, planning, searching
from nmt_nas.search.compare.choice import DevChoice
from nmt_nas.search.compare.comparison import Comparison
from nmt_nas.search.compare.rows import Entrant, Role
from nmt_nas.search.config import WorkerConfig
from nmt_nas.search.standings import Standing, Standings
from nmt_nas.search.store import Store
from nmt_nas.search.study_format import STUDY_FILE
from nmt_nas.settings import Values

SEARCH_MINUTES = 180
_CORPORA = ("tatoeba", "raw_multi30k")
# How each study of a corpus differs from the preset.
_STUDIES: dict[str, Values] = {"search": {}, "random": {"strategy": "random"}}
_SEEDS = 5
_CANDIDATES = 16


def search(lab: Lab, corpus: str, name: str = "search") -> Standings:
    """Runs or resumes a study. One that has ended returns at once."""
    folder = lab.study_dir(corpus, name)
    keywords: Values = {"out_dir": folder, "data_dir": lab.data_dir(corpus)}
    first = _settings_of_the_first_study(lab)
    if not (folder / STUDY_FILE).exists():
        minutes = first["train_minutes"] if first else lab.minutes("T/2")
        budget = {"train_minutes": minutes, "max_minutes": SEARCH_MINUTES}
        keywords = {"preset": "stock_search", **budget, **_STUDIES[name], **keywords}
    searching.search(api.NMT_NAS, api.NMT_NAS.read("search", keywords), like=first)
    return lab.standings(corpus, name)


def first_round(lab: Lab, corpus: str, study: str) -> tuple[Values, list[Standing]]:
    """Gives a study's settings, and its children but for the leader's variants.

    A study that has begun its second round need not end first.
    """
    folder = lab.study_dir(corpus, study)
    if not _has_heats(folder):
        search(lab, corpus, study)
    standings = lab.standings(corpus, study)
    with Store(folder) as store:
        proposed = store.proposed_ids()
    return standings.settings, [one for one in standings.by_stage[0] if one.run.id in proposed]


def train_as_long(lab: Lab, corpus: str) -> None:
    work = functools.partial(train_by_formula, lab, corpus, {"train_minutes": SEARCH_MINUTES})
    lab.table("as_long_as_a_search").row({"corpus": corpus}, work)


def train_by_formula(lab: Lab, corpus: str, flags: Values) -> Row:
    """Stock gets the steps that its minutes buy on the machine that began the search."""
    data_dir = lab.data_dir(corpus)
    settings = stock_by_formula(data_dir, flags, lab.standings(corpus).settings)
    return lab.train(data_dir, settings, scores_test=True, is_timed=False)


def stock_by_formula(data_dir: str, flags: Values, study: Values) -> Values:
    """Gives stock's settings, with a study's speed and its version of the plan."""
    layers = api.NMT_NAS.read("train", {"preset": "stock", **flags}).layers
    return planning.plan(api.NMT_NAS, layers, data_dir, saved=study).settings.values()


def first_round_against_last(lab: Lab, corpus: str, study: str) -> None:
    """Trains a study's first children to the end. TPE too draws those at random."""
    settings, ranked = first_round(lab, corpus, study)
    children = [one for one in ranked if not one.run.is_baseline]
    children = sorted(children, key=lambda one: one.run.id)[:_CANDIDATES]
    entrants = [Entrant(one.run.architecture, one.run.candidate, Role.FINALIST) for one in children]
    folder = lab.study_dir(corpus, study) / "to_the_end"
    race = {"corpus": corpus, "cap_dropout": settings["cap_dropout"]}

    @functools.cache
    def last_round() -> DevChoice:
        planned, _ = plan_comparison(lab, corpus, study)
        choice = DevChoice(planned.task, entrants, [settings["random_seed"]], planned.metrics[0])
        choice.run(folder, WorkerConfig())
        return choice

    def scores(child: Standing, entrant: Entrant) -> Row:
        (trial,) = last_round().trials(folder, entrant)
        last = 0.0 if trial.diverged else trial.dev["sacrebleu"]
        return {"first_bits_per_character": child.score, "last_sacrebleu": last}

    last = []
    for child, entrant in zip(children, entrants, strict=True):
        key = {**race, "changes": child.run.architecture}
        work = functools.partial(scores, child, entrant)
        last.append(float(lab.table("first_and_last_rounds").row(key, work)["last_sacrebleu"]))

    first = [child.run.reward or 0.0 for child in children]  # With any bonus for size.
    agreement = functools.partial(spearman, first, last)
    lab.table("rounds").row({**race, "candidates": len(children)}, agreement)


def plan_comparison(lab: Lab, corpus: str, name: str = "search") -> tuple[Comparison, Path]:
    keywords: Values = {"study_dir": lab.study_dir(corpus, name), "seeds": _SEEDS}
    given = api.NMT_NAS.read("compare", keywords, data_dir=lab.data_dir(corpus))
    return comparing.plan(api.NMT_NAS, given)


def _settings_of_the_first_study(lab: Lab) -> Values:
    """Every study has its T and its speeds, so that all cost the same, wherever they run."""
    for corpus in _CORPORA:
        if (lab.study_dir(corpus) / STUDY_FILE).exists():
            return lab.standings(corpus).settings
    return {}


def _has_heats(folder: Path) -> bool:
    if not (folder / STUDY_FILE).exists():
        return False
    with Store(folder) as store:
        return bool(store.records.heats(round_index=1))
