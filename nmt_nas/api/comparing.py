"""`compare`: decides what to retrain, with which settings and seeds."""

import dataclasses
import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from nmt_nas.api import planning
from nmt_nas.api.binary import Binary
from nmt_nas.api.flags import CompareFlags
from nmt_nas.api.full_size import full_size, run_with_id
from nmt_nas.cli.parser import Given
from nmt_nas.errors import InputError
from nmt_nas.scores import Metric
from nmt_nas.search.compare import choice
from nmt_nas.search.compare.comparison import STUDY_SUBFOLDER, Comparison
from nmt_nas.search.compare.retraining import saved_settings
from nmt_nas.search.compare.rows import Entrant, Role, Row
from nmt_nas.search.config import WorkerConfig
from nmt_nas.search.standings import Standings
from nmt_nas.search.store import Store
from nmt_nas.search.task import metric_names
from nmt_nas.search.training_task import TrainingTask
from nmt_nas.settings import Values, merge
from nmt_nas.spaces.candidate import Candidate
from nmt_nas.spaces.changes import ORIGIN, Changes
from nmt_nas.spaces.notation import canonical_candidate, listed, read_candidate
from nmt_nas.spaces.space import Space

_log = logging.getLogger(__name__)


def compare(binary: Binary, given: Given) -> list[Row]:
    workers = WorkerConfig.from_values(given.values)
    flags = CompareFlags.from_values(given.values)
    comparison, folder = plan(binary, given)
    if flags.choose_from:
        study, run_ids = _read_study(binary, flags)
        children = _wanted(run_ids, flags)
        seed = study["random_seed"]
        comparison = _narrowed_on_dev(comparison, children, flags.top, seed, folder, workers)
    return comparison.run(folder, workers)


def plan(binary: Binary, given: Given) -> tuple[Comparison, Path]:
    """Gives the comparison, with all of --choose_from's children, and the folder for it."""
    flags = CompareFlags.from_values(given.values)
    explicit = dict(given.explicit)
    study: Values = {}
    best: list[Candidate] = []
    below = given.from_files
    notations = list(binary.notations)
    if flags.study_dir:
        study, run_ids = _read_study(binary, flags)
        best = list(_wanted(run_ids, flags))
        below = full_size(binary, study, next(iter(run_ids)), given)
        space = binary.space_settings.from_values(study).build()
        if not isinstance(space, Changes):  # Those are plain settings, each written by its name.
            notations += space.parts
    elif flags.child:
        raise InputError("--child needs --study_dir.")
    named = listed(flags.architectures)
    if not study and not named:  # Then an architecture's flag names the finalist.
        flags_given = [space.flag for space in notations if explicit.get(space.flag)]
        named = [f"{flag}={explicit.pop(flag)}" for flag in flags_given]
    if not best and not named:
        raise InputError("Give --study_dir or --architectures.")

    layers = [*below, explicit]
    flags = CompareFlags.from_values(merge(layers))
    flags.require("data_dir", *(() if study else ("out_dir",)))
    folder = Path(flags.out_dir or Path(flags.study_dir) / STUDY_SUBFOLDER).expanduser()
    # With the study's plan, a finalist has the size and the steps that it had in the race.
    studys_plan = study if study.get("speed") else {}
    saved = {**studys_plan, **saved_settings(folder)}
    settings, planner = planning.plan(binary, layers, flags.data_dir, saved=saved)
    binary.refuse_foreign(given, settings)
    kind = binary.task_class(study.get("task", ""))
    if not issubclass(kind, TrainingTask):
        raise InputError(f"{flags.study_dir} is of the task {kind.name}, which has no test set.")
    task = kind.open(Path(flags.data_dir).expanduser(), settings)
    task.planner = planner

    finalists = best + [_read(name, notations, task) for name in named]
    baselines = [_read(name, notations, task) for name in listed(flags.baselines)]
    if not settings.MARK and any("blocks" in one for one in [*finalists, *baselines]):
        raise InputError(
            "A block model needs a block model for its baseline. Add --preset=stock, or give the "
            "baseline as --blocks and the others as --architectures."
        )
    entrants = list(_entrants(task, notations, baselines, finalists))
    if len(entrants) < 2:
        raise InputError("There is nothing to compare but the baseline.")
    seeds = _fresh_seeds(settings.training.random_seed, study.get("random_seed"), flags.seeds)
    return Comparison(task, entrants, seeds, _metrics(task, flags, study)), folder


def _narrowed_on_dev(
    wide: Comparison,
    run_ids: Mapping[Candidate, int],
    top: int,
    seed: int,
    folder: Path,
    workers: WorkerConfig,
) -> Comparison:
    """Keeps, of the study's children in `run_ids`, the `top` that are best at full size.

    `seed` is the study's own. It has chosen already, so using it again costs no fresh one.
    """
    finalists = (one for one in wide.entrants if one.role is Role.FINALIST)
    children = [one for one in finalists if one.candidate in run_ids]
    if len(children) <= top:
        return wide
    metric = wide.metrics[0]
    # Opened as for a search, a task keeps what it scores apart from its test set.
    task = wide.task.open(wide.task.folder.path, wide.task.child, metric.name)
    task.planner = wide.task.planner
    with wide.claim(folder):
        choosing = choice.DevChoice(task, children, [seed], metric)
        ranked = choosing.run(folder / choice.SUBFOLDER, workers)
    best_id = run_ids[ranked[0].candidate]
    _log.info("The best on dev data is --child=%d, which `train --from_study` takes.", best_id)
    others = [one for one in wide.entrants if one not in children]
    return dataclasses.replace(wide, entrants=[*others, *ranked[:top]])


def _read_study(binary: Binary, flags: CompareFlags) -> tuple[Values, dict[Candidate, int]]:
    """Gives its settings, and the ids of the children that --child names, or of all, best first."""
    folder = Path(flags.study_dir).expanduser()
    with Store(folder) as store:
        study = binary.study_settings(store, folder)
        standings = Standings(store)
    if not standings.children:
        raise InputError(f"{folder} has no complete child yet.")
    ids = ",".join(flags.child).replace(",", " ").split()
    runs = [run_with_id(standings, one) for one in ids] or [one.run for one in standings.children]
    return study, {run.candidate: run.id for run in runs}


def _wanted(run_ids: Mapping[Candidate, int], flags: CompareFlags) -> Mapping[Candidate, int]:
    if flags.child:
        return run_ids
    return dict(itertools.islice(run_ids.items(), flags.choose_from or flags.top))


def _read(name: str, notations: Sequence[Space], task: TrainingTask) -> Candidate:
    try:
        return canonical_candidate(read_candidate(name, notations, task.parse_setting), notations)
    except InputError as error:
        raise InputError(f"{name[:60]!r} is not an architecture. {error}") from None


def _entrants(
    task: TrainingTask,
    notations: Sequence[Space],
    baselines: Sequence[Candidate],
    finalists: Sequence[Candidate],
) -> Iterator[Entrant]:
    """Gives the stock model, named by what it has where the finalists differ, then the others."""
    stock = merge(task.stock_candidate(name) for finalist in finalists for name in finalist)
    stock_name = " ".join(Candidate({name: value}).label for name, value in stock.items())
    yield Entrant(stock_name or ORIGIN, Candidate(), Role.BASELINE)

    stock_items = canonical_candidate(Candidate(stock), notations).items()
    seen = set()
    for role, candidates in ((Role.BASELINE, baselines), (Role.FINALIST, finalists)):
        for candidate in candidates:
            canonical = canonical_candidate(candidate, notations)
            if canonical not in seen and not canonical.items() <= stock_items:
                seen.add(canonical)
                yield Entrant(_name_of(candidate, role, notations), candidate, role)


def _name_of(candidate: Candidate, role: Role, notations: Sequence[Space]) -> str:
    """A finalist that is one architecture string goes by that string, and others by a label."""
    shown = dict(candidate)
    strings = []
    for space in notations:
        if isinstance(text := candidate.get(space.flag), str):
            shown[space.flag] = space.name_of(text)
            strings.append(space.name_of(text))
    if role is Role.FINALIST and len(candidate) == 1 and strings:
        return strings[0]
    return Candidate(shown).label


def _fresh_seeds(after: int, of_study: int | None, count: int) -> list[int]:
    later = (seed % 2**31 for seed in itertools.count(after + 1))
    return list(itertools.islice((seed for seed in later if seed != of_study), count))


def _metrics(task: TrainingTask, flags: CompareFlags, study: Values) -> list[Metric]:
    if names := metric_names(flags.metrics):
        return [task.metric_named(name, "metrics") for name in names]
    if task.changes_stock and study.get("final_metric"):  # Their vocabularies may differ.
        names = [study["final_metric"], study["reward_metric"]]
        return [task.metric_named(name, "metrics") for name in dict.fromkeys(names)]
    rewarded = [metric for metric in task.test_metrics if metric.name == study.get("reward_metric")]
    return list(dict.fromkeys([*task.usual_test_metrics, *rewarded]))
