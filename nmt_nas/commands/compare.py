"""The `compare` command of every binary."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmt_nas.cli.app import Command
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.commands.studies import Subject, full_size
from nmt_nas.errors import InputError
from nmt_nas.search.config import WorkerConfig
from nmt_nas.search.store import Store
from nmt_nas.search.task import Candidate, label_of
from nmt_nas.search.training_task import TrainingTask
from nmt_nas.settings import Config, merge, setting
from nmt_nas.spaces.space import listed

if TYPE_CHECKING:
    from nmt_nas.search.compare.comparison import Comparison
    from nmt_nas.search.compare.rows import Entrant, Row

# A stock part of the model, and the flag for a searched one in its place.
_STOCK_FLAGS = {"attention": "attention_program", "unit_type": "cell"}


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """What to compare"""

    study_dir: str = setting("", "Gives the finalists, the baselines, the data and the preset.")
    top: int = setting(3, "How many of the study's best children to retrain.", at_least=0)
    seeds: int = setting(5, "How many fresh seeds to train each on.", at_least=1, at_most=1000)
    architectures: str = setting(
        "", "Finalists by name, separated by semicolons: mul;nascell;attention=bahdanau."
    )
    baselines: str = setting("", "Others to set beside the stock model. Default: the study's.")
    data_dir: str = setting("", "A folder from `prepare`, with a test set.")
    out_dir: str = setting("", "The folder to make, or to resume. Default: <study_dir>/compare.")


def plan(subject: Subject, given: Given, parser: Parser) -> tuple["Comparison", Path]:
    flags, explicit = Flags.from_values(given.values), dict(given.explicit)
    study: dict[str, Any] = {}
    finalists = [_candidate(subject, name) for name in listed(flags.architectures)]
    if flags.study_dir:
        study, best = _read_study(subject, Path(flags.study_dir).expanduser(), flags.top)
        finalists = best + finalists
    elif not finalists:  # Then an architecture flag names the finalist, and not the baseline.
        named = (space.flag for space in subject.notations if explicit.get(space.flag))
        finalists = [_candidate(subject, f"{flag}={explicit.pop(flag)}") for flag in named]
    if not finalists:
        raise InputError("Give --study_dir or --architectures.")
    base = [*full_size(study, given, parser), {"baselines": study["baselines"]}] if study else []
    layers = [*base, *given.from_files, explicit]
    flags = Flags.from_values(merge(layers))
    flags.require("data_dir", *(() if study else ("out_dir",)))
    settings = subject.child.from_values(*layers)
    kind = subject.task_class(study.get("task", ""))
    if not issubclass(kind, TrainingTask):
        raise InputError(f"{flags.study_dir} is of the task {kind.name}, which has no test set.")
    task = kind.open(Path(flags.data_dir).expanduser(), settings)

    from nmt_nas.search.compare.comparison import STUDY_SUBFOLDER, Comparison

    baselines = [_candidate(subject, name) for name in listed(flags.baselines)]
    entrants = list(_entrants(subject, task, baselines, finalists))
    if len(entrants) < 2:
        raise InputError("There is nothing to compare but the baseline.")
    later = itertools.count(settings.training.random_seed + 1)
    fresh = (seed % 2**31 for seed in later if seed != study.get("random_seed"))
    folder = Path(flags.out_dir or Path(flags.study_dir) / STUDY_SUBFOLDER).expanduser()
    return Comparison(task, entrants, list(itertools.islice(fresh, flags.seeds))), folder


def compare(subject: Subject, given: Given, parser: Parser) -> list["Row"]:
    config = WorkerConfig.from_values(given.values)
    comparison, folder = plan(subject, given, parser)
    return comparison.run(folder, config)


def _read_study(subject: Subject, folder: Path, top: int) -> tuple[dict[str, Any], list[Candidate]]:
    with Store(folder) as store:
        study = subject.settings_of(store, folder)
        best = [run.candidate for run in store.ranking() if not run.is_baseline]
    if not best:
        raise InputError(f"{folder} has no complete child yet.")
    return study, best[:top]


def _candidate(subject: Subject, name: str) -> Candidate:
    """From a string of any of the binary's spaces, or from flag=value as results name baselines."""
    flag, _, text = (part.strip().lower() for part in name.rpartition("="))
    if flag in _STOCK_FLAGS and flag in subject.child.GROUPS[0].names():
        return {flag: text}
    spaces = [space for space in subject.notations if flag in ("", space.flag)]
    errors = []
    for space in spaces:
        try:
            return {space.flag: space.canonical(text)}
        except InputError as error:
            errors.append(str(error))
    raise InputError(f"{name[:60]!r} is not an architecture. {' '.join(errors)}".strip())


def _entrants(
    subject: Subject, task: TrainingTask, baselines: list[Candidate], finalists: list[Candidate]
) -> Iterator["Entrant"]:
    """The stock model first. None comes twice."""
    from nmt_nas.search.compare.rows import Entrant

    flags = dict.fromkeys(_STOCK_FLAGS.get(flag, flag) for one in finalists for flag in one)
    stock = merge(map(task.stock_candidate, flags))
    yield Entrant(label_of(stock), {}, "baseline")
    seen = [_candidate(subject, label_of({flag: text})) for flag, text in stock.items()]
    spaces = {space.flag: space for space in subject.notations}
    for role, candidates in (("baseline", baselines), ("finalist", finalists)):
        for candidate in candidates:
            if candidate not in seen:
                seen.append(candidate)
                ((flag, text),) = candidate.items()
                is_plain = role == "finalist" and flag not in _STOCK_FLAGS
                name = spaces[flag].name_of(text) if flag in spaces else text
                yield Entrant(name if is_plain else label_of({flag: name}), candidate, role)


def command(subject: Subject) -> Command:
    def run(given: Given, parser: Parser) -> None:
        rows = compare(subject, given, parser)

        from nmt_nas.search.compare.table import as_text

        print(as_text(rows))

    summary = "Retrain finalists and baselines on fresh seeds, and give verdicts."
    return Command("compare", summary, run, (Flags, WorkerConfig), subject.child.GROUPS)
