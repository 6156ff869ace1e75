"""A study: one search in one folder, which saves its settings and resumes only with the same."""

import dataclasses
import logging
from pathlib import Path

from nmt_nas import plugins
from nmt_nas.console import progress_bar
from nmt_nas.errors import InputError
from nmt_nas.folders import claim_folder
from nmt_nas.search.config import RunConfig
from nmt_nas.search.driver import Driver
from nmt_nas.search.monitor import Monitor
from nmt_nas.search.plan import Plan
from nmt_nas.search.runs import Run
from nmt_nas.search.store import Store
from nmt_nas.search.strategies.catalog import SearchSettings
from nmt_nas.search.study_format import STUDY_FILE, metric_settings
from nmt_nas.search.task import Task
from nmt_nas.settings import Values, defaults_of, describe_changes
from nmt_nas.spaces.catalog import SpaceSettings

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Study:
    task: Task
    space: SpaceSettings
    search: SearchSettings
    budget: RunConfig
    seed: int

    def run(self, folder: Path, notes: Values | None = None) -> list[Run]:
        """Runs or resumes the study in `folder`, and returns its ranking. `notes` are saved too."""
        plan = Plan.make(self.task, self.space, self.search, self.budget, self.seed)
        with claim_folder(folder, STUDY_FILE), Store.for_driver(folder) as store:
            self._save_settings(plan, store, folder, notes or {})
            with progress_bar("Children", self.budget.max_children) as show:
                monitor = Monitor(self.search.reward_metric, self.budget, show)
                Driver(plan, folder, store, monitor).run()
            return store.ranking()

    def _save_settings(self, plan: Plan, store: Store, folder: Path, notes: Values) -> None:
        fixed = {  # What decides the scores and the proposals.
            "task": self.task.name,
            **self.task.settings(),
            "random_seed": self.seed,
            **self.space.values(),
            **self.search.values(),
        }
        of_metric = metric_settings(plan.rewards.metric)
        saved = store.settings()
        if saved:  # It may be older than some of today's settings.
            groups = [type(self.space), type(self.search)]
            saved = {**self.task.default_settings(), **defaults_of(groups), **saved}
        changes = describe_changes(saved, fixed)
        if describe_changes(saved, of_metric):
            changes.setdefault("reward_metric", "another declaration of its metric")
        if changes and store.ranking():
            what = "other data" if "data_fingerprint" in changes else ", ".join(changes.values())
            raise InputError(
                f"{folder} cannot resume with {what}: its scores would not be comparable. "
                "Choose a new --out_dir."
            )
        for change in describe_changes(saved, self.budget.values()).values():
            _log.info("Using %s.", change)
        with store.transaction():
            if changes:  # Nothing has been scored yet, as after a setting that made children fail.
                store.clear()
            needed = {"plugins": plugins.origins(fixed)}
            store.save_settings({**fixed, **of_metric, **self.budget.values(), **needed, **notes})
