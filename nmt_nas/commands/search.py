"""The `search` command of every binary."""

import contextlib
import dataclasses
import logging
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nmt_nas.cli.app import Command
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.errors import InputError
from nmt_nas.search.config import ControllerSearch, RunConfig, SearchConfig
from nmt_nas.search.results import ranked_table
from nmt_nas.search.store import STUDY_FILE, Store
from nmt_nas.search.training_task import TrainingTask
from nmt_nas.seq2seq.config import Settings
from nmt_nas.seq2seq.search_task import TranslationTask
from nmt_nas.settings import Config, Values, setting
from nmt_nas.spaces.space import SpaceConfig, SpaceSettings
from nmt_nas.training.settings import RunSettings

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Folders"""

    data_dir: str = setting("", "A folder from `prepare`.")
    out_dir: str = setting("", "The study folder to make, or to resume.")


@dataclasses.dataclass(frozen=True)
class Search:
    """What a binary searches."""

    task: Callable[[Path, Any, str], TrainingTask]  # From the data, the child and the metric.
    child: type[RunSettings]
    space: type[SpaceSettings]
    config: type[SearchConfig]

    def command(self, summary: str) -> Command:
        groups = (Flags, RunConfig, self.space, self.config)
        return Command("search", summary, self.run, groups, self.child.GROUPS)

    def run(self, given: Given, parser: Parser) -> None:
        Flags.from_values(given.values).require("out_dir")
        out_dir = Path(given.values["out_dir"]).expanduser()
        saved = self._saved_settings(out_dir)
        values = {**saved, **given.values}
        flags = Flags.from_values(values)
        flags.require("data_dir")
        child = self.child.from_values(saved, *given.layers)
        space, search = self.space.from_values(values), self.config.from_values(values)
        budget = RunConfig.from_values(values)
        if budget.full_preset:
            parser.presets.path(budget.full_preset)
        task = self.task(Path(flags.data_dir).expanduser(), child, search.reward_metric)

        from nmt_nas.search.study import Study

        study = Study(task, space, search, budget, child.training.random_seed)
        ranking = study.run(
            out_dir, {"data_dir": str(task.folder.path), "binary": self.child.BINARY}
        )
        print(ranked_table(ranking, search.reward_metric))
        _log.info(
            "These are scores of one seed, so close ones may swap on another. Train the winner "
            "with:\n  %s train --from_study=%s --out_dir=MODEL_DIR",
            self.child.BINARY,
            shlex.quote(str(out_dir)),
        )

    def _saved_settings(self, out_dir: Path) -> Values:
        if not (out_dir / STUDY_FILE).exists():
            return {}
        with contextlib.closing(Store(out_dir)) as store:
            saved = store.settings()
        if saved and (owner := binary_of(saved)) != self.child.BINARY:
            raise InputError(f"{out_dir} is a study of {owner}. Choose a new --out_dir.")
        # Where a study ran last time says nothing of where it runs now.
        return {name: saved[name] for name in saved.keys() - {"workers", "scheduler_address"}}


def binary_of(study: Values) -> str:
    return str(study.get("binary", "nmt-nas"))


def with_winner(given: Given, parser: Parser, kind: type[RunSettings]) -> list[Values]:
    """The layers of settings that were given, with the winner of any --from_study among them.

    Another binary's study gives only its winner. This binary's also gives the data and the size.
    """
    if not (study_dir := given.values.get("from_study")):
        return given.layers
    binary = kind.BINARY
    with contextlib.closing(Store(Path(study_dir).expanduser())) as store:
        study, winner = store.settings(), store.winner()
    if not winner:
        raise InputError(f"{study_dir} has no complete child yet.")
    if foreign := winner.candidate.keys() - set(kind.GROUPS[0].names()):
        raise InputError(f"{study_dir} searched for a --{foreign.pop()}, which {binary} lacks.")
    if clashing := given.explicit.keys() & winner.candidate.keys():
        raise InputError(f"Give --from_study or --{clashing.pop()}, not both.")
    _log.info("The study's winner is %s.", winner.architecture)
    base: list[Values] = []
    if binary_of(study) == binary:
        base.append({"data_dir": study["data_dir"]})
        if not given.has_preset:
            full = study["full_preset"]
            base += parser.read_file(parser.presets.path(full)) if full else [study]
    return [*base, *given.from_files, winner.candidate, given.explicit]


COMMAND = Search(TranslationTask, Settings, SpaceConfig, ControllerSearch).command(
    "Search for an attention program or a cell, or resume a study."
)
