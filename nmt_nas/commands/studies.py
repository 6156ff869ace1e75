"""What a binary searches, and how its commands take settings from a study."""

import dataclasses
import logging
from pathlib import Path
from typing import Any

from nmt_nas import plugins
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.errors import InputError
from nmt_nas.models.gnmt.config import Settings
from nmt_nas.search.config import ControllerSearch, SearchConfig
from nmt_nas.search.store import Store
from nmt_nas.search.table_task import TableTask
from nmt_nas.search.task import Task
from nmt_nas.search.training_task import TrainingTask
from nmt_nas.settings import Values
from nmt_nas.spaces.catalog import SpaceConfig, StackSpace, TreeSpace
from nmt_nas.spaces.space import Space, SpaceSettings
from nmt_nas.training.settings import RunSettings
from nmt_nas.translation.search_task import TranslationTask

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Subject:
    """`search`, `compare` and `report` are written once, and given one of these."""

    task: type[TrainingTask]
    child: type[RunSettings]
    space: type[SpaceSettings]
    config: type[SearchConfig]
    notations: tuple[Space, ...]  # One for each kind of string that the binary reads.
    presets: str = ""  # Their folder.

    def task_class(self, name: str) -> type[Task]:
        known = {self.task.name: self.task, TableTask.name: TableTask, **plugins.TASKS}
        if (name := name.strip().lower() or self.task.name) not in known:
            raise InputError(f"--task={name} is not one of: {', '.join(known)}. Add its --plugin.")
        found: type[Task] = known[name]
        return found

    def settings_of(self, store: Store, folder: Path) -> dict[str, Any]:
        """Those of a study that this binary made, or none if it was killed before it saved any."""
        saved = store.usable_settings()
        if saved and (owner := binary_of(saved)) != self.child.BINARY:
            raise InputError(f"{folder} is a study of {owner}. Use `{owner}` commands on it.")
        return saved


TRANSLATION = Subject(
    TranslationTask, Settings, SpaceConfig, ControllerSearch, (StackSpace(), TreeSpace())
)


def binary_of(study: Values) -> str:
    return str(study.get("binary", "nmt-nas"))


def full_size(study: Values, given: Given, parser: Parser) -> list[Values]:
    """The layers that go below a user's own when a study's winners are trained again."""
    layers: list[Values] = [{"data_dir": study.get("data_dir", "")}]
    if not given.has_preset:
        full = study["full_preset"]
        layers += parser.read_file(parser.presets.path(full)) if full else [study]
    return layers


def with_winner(given: Given, parser: Parser, kind: type[RunSettings]) -> list[Values]:
    """The layers of settings that were given, with the winner of any --from_study among them.

    Another binary's study gives only its winner. This binary's also gives the data and the size.
    """
    if not (study_dir := given.values.get("from_study")):
        return given.layers
    binary, folder = kind.BINARY, Path(study_dir).expanduser()
    with Store(folder) as store:
        study, winner = store.settings(), store.winner()
    if not winner:
        raise InputError(f"{study_dir} has no complete child yet.")
    needed = study.get("plugins", {}).items()
    plugins.require(
        {op: file for op, file in needed if op in winner.architecture.split(",")}, folder
    )
    if foreign := winner.candidate.keys() - set(kind.GROUPS[0].names()):
        raise InputError(f"{study_dir} searched for a --{foreign.pop()}, which {binary} lacks.")
    if clashing := given.explicit.keys() & winner.candidate.keys():
        raise InputError(f"Give --from_study or --{clashing.pop()}, not both.")
    _log.info("The study's winner is %s.", winner.architecture)
    base = full_size(study, given, parser) if binary_of(study) == binary else []
    return [*base, *given.from_files, winner.candidate, given.explicit]
