"""The `search` command of every binary."""

import dataclasses
import logging
import shlex
from pathlib import Path

from nmt_nas.cli.app import Command
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.commands.studies import Subject
from nmt_nas.search.config import RunConfig
from nmt_nas.search.results import ranked_table
from nmt_nas.search.store import STUDY_FILE, Run, Store
from nmt_nas.search.training_task import TrainingTask
from nmt_nas.settings import Config, Values, setting

_log = logging.getLogger(__name__)
MACHINE_SETTINGS = ("workers", "scheduler_address")


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Folders"""

    data_dir: str = setting("", "A folder from `prepare`.")
    out_dir: str = setting("", "The study folder to make, or to resume.")
    task: str = setting(
        "", "A plugin's task, or table: stored scores, ours or those of the study in --data_dir."
    )


def search(subject: Subject, given: Given, parser: Parser) -> tuple[list[Run], str]:
    """The ranking, and its metric."""
    Flags.from_values(given.values).require("out_dir")
    out_dir = Path(given.values["out_dir"]).expanduser()
    saved = _saved_settings(subject, out_dir)
    values = {**saved, **given.values}
    flags, child = Flags.from_values(values), subject.child.from_values(saved, *given.layers)
    space, config = subject.space.from_values(values), subject.config.from_values(values)
    budget = RunConfig.from_values(values)
    if budget.full_preset:
        parser.presets.path(budget.full_preset)
    task = subject.task_class(flags.task).create(flags.data_dir, child, config.reward_metric)

    from nmt_nas.search.study import Study

    data_dir = flags.data_dir and str(Path(flags.data_dir).expanduser().resolve())
    study = Study(task, space, config, budget, child.training.random_seed)
    notes = {"data_dir": data_dir, "binary": child.BINARY}
    return study.run(out_dir, notes), config.reward_metric


def _saved_settings(subject: Subject, out_dir: Path) -> Values:
    if not (out_dir / STUDY_FILE).exists():
        return {}
    with Store(out_dir) as store:
        saved = subject.settings_of(store, out_dir)
    # Where a study ran last time says nothing of where it runs now.
    return {name: value for name, value in saved.items() if name not in MACHINE_SETTINGS}


def _next_steps(subject: Subject, out_dir: str) -> list[str]:
    """Only a task that trains our models has data to retrain on, and a test set."""
    binary, folder = subject.child.BINARY, shlex.quote(out_dir)
    report = f"{binary} report --study_dir={folder}"
    task = _saved_settings(subject, Path(out_dir).expanduser()).get("task", "")
    if not issubclass(subject.task_class(task), TrainingTask):
        return [report]
    train = f"{binary} train --from_study={folder} --out_dir=MODEL_DIR"
    return [f"{binary} compare --study_dir={folder}", report, train]


def command(subject: Subject) -> Command:
    def run(given: Given, parser: Parser) -> None:
        print(ranked_table(*search(subject, given, parser)))
        steps = "".join(f"\n  {step}" for step in _next_steps(subject, given.values["out_dir"]))
        _log.info("These are scores of one seed, so close ones may swap on another. Next:%s", steps)

    groups = (Flags, RunConfig, subject.space, subject.config)
    summary = "Search for an architecture, or resume a study."
    return Command("search", summary, run, groups, subject.child.GROUPS)
