"""What one of the three binaries trains and searches, and so which flags its commands have."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nmt_nas import plugins
from nmt_nas.api.flags import CompareFlags, ReportFlags, SearchFlags
from nmt_nas.cli.app import Command
from nmt_nas.cli.flags import FlagGroups
from nmt_nas.cli.parser import Given, Keyword, Parser
from nmt_nas.cli.presets import Presets
from nmt_nas.console import show_logs
from nmt_nas.errors import InputError
from nmt_nas.search.config import RunConfig, WorkerConfig
from nmt_nas.search.store import Store
from nmt_nas.search.strategies.catalog import SearchSettings
from nmt_nas.search.table_task import TableTask
from nmt_nas.search.task import Task
from nmt_nas.search.training_task import TrainingTask
from nmt_nas.serving.config import ServeConfig
from nmt_nas.settings import Config, Values, fields_of, merge
from nmt_nas.spaces.catalog import MODEL_SPACE, SpaceSettings
from nmt_nas.spaces.space import Space
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.settings import RunSettings, family_for, groups_of

MODEL_SEARCH_PRESET = "stock_search"


@dataclasses.dataclass(frozen=True)
class Binary:
    """`search`, `compare` and `report` are written once, and given one of these."""

    settings: type[RunSettings]
    task: type[TrainingTask]
    space_settings: type[SpaceSettings]
    search_settings: type[SearchSettings]
    notations: Sequence[Space]  # One for each kind of architecture string that it reads.
    presets: Presets
    model_commands: Mapping[str, FlagGroups]  # Its other commands, by name.
    # Models besides that of `settings`, each chosen by the presence of its `MARK`.
    other_families: Sequence[type[RunSettings]] = ()
    budget_groups: Sequence[type[Config]] = ()  # If its models can be given a time to train in.
    stock_groups: Sequence[type[Config]] = ()  # What steers stock's rule, if it has that.

    @property
    def name(self) -> str:
        return self.settings.BINARY

    @property
    def families(self) -> list[type[RunSettings]]:
        return [self.settings, *self.other_families]

    @property
    def setting_names(self) -> set[str]:
        return set(fields_of([*groups_of(self.families), *self.stock_groups]))

    def settings_from(self, *layers: Values) -> RunSettings:
        """Resolves layers of settings, as those of the family that they choose."""
        return family_for(self.families, merge(layers)).from_values(*layers)

    def refuse_foreign(self, given: Given, settings: RunSettings) -> None:
        """Raises an `InputError` if a user gave a setting that only another family has."""
        for family in self.families:
            foreign = (given.values.keys() & family.names()) - set(settings.names())
            if foreign := {name for name in foreign if given.values[name] != ""}:
                cure = f" Add --{family.MARK}." if family.MARK else ""
                raise InputError(
                    f"--{min(foreign)} is a setting of {family.TITLE}, and this is "
                    f"{settings.TITLE}.{cure}"
                )

    def search_group(self) -> type[SearchSettings]:
        """Gives the search's settings, with those of the strategies that are registered now."""
        others = [SearchFlags, RunConfig, self.space_settings, *groups_of(self.families)]
        return self.search_settings.with_strategies(others)

    def flags(self) -> dict[str, FlagGroups]:
        """Gives the flags of each command."""
        of_search = (SearchFlags, RunConfig, self.space_settings, self.search_group())
        of_models = [*groups_of(self.families), *self.stock_groups]
        return {
            "search": FlagGroups((*of_search, *self.budget_groups), of_models),
            "compare": FlagGroups((CompareFlags, *self.budget_groups, WorkerConfig), of_models),
            "report": FlagGroups((ReportFlags,)),
            "serve": FlagGroups((ServeConfig, DeviceConfig)),
            **self.model_commands,
        }

    def all_groups(self) -> list[type[Config]]:
        return [group for groups in self.flags().values() for group in groups.all]

    def parser(self, command: str) -> Parser:
        return Parser(lambda: self.flags()[command], self.all_groups, self.presets)

    def command(self, name: str, summary: str, run: Callable[[Values], None]) -> Command:
        return Command(name, summary, self.parser(name), run)

    def read(self, command: str, keywords: Mapping[str, Keyword], **more: Keyword) -> Given:
        """Begins each function of the Python interface: reads its keywords, and shows its logs."""
        show_logs()
        return self.parser(command).read({**keywords, **more})

    def preset_layers(self, name: str) -> list[Values]:
        return self.parser("search").read({"preset": name}).from_files

    def implied_by_space(self, values: Values) -> dict[str, Any]:
        """Gives the defaults of a search that has these settings: --space=model has a preset's."""
        is_of_models = str(values.get("space", "")).strip().lower() == MODEL_SPACE
        if not is_of_models or not self.stock_groups or MODEL_SPACE in plugins.SPACES:
            return {}
        return merge(self.preset_layers(MODEL_SEARCH_PRESET))

    def task_class(self, name: str) -> type[Task]:
        built_in = {self.task.name: self.task, TableTask.name: TableTask}
        known: dict[str, type[Task]] = plugins.beside(built_in, plugins.TASKS)
        name = name.strip().lower() or self.task.name
        if name not in known:
            raise InputError(f"--task={name} is not one of: {', '.join(known)}. Add its --plugin.")
        return known[name]

    def study_settings(self, store: Store, folder: Path) -> dict[str, Any]:
        """Gives those of a study of this binary, or none if it was killed before it saved any."""
        saved = store.settings()
        plugins.require(saved.get("plugins", {}), folder)
        owner = saved.get("binary", self.name)
        if owner != self.name:
            raise InputError(f"{folder} is a study of {owner}. Use `{owner}` commands on it.")
        return saved
