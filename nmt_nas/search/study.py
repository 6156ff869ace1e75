"""A study: its settings, checked and saved, and its baselines."""

import dataclasses
import logging
from pathlib import Path

from nmt_nas import plugins
from nmt_nas.console import progress_bar
from nmt_nas.errors import InputError
from nmt_nas.folders import claim_folder
from nmt_nas.search.config import RunConfig, SearchConfig
from nmt_nas.search.driver import Driver
from nmt_nas.search.monitor import Monitor
from nmt_nas.search.store import STUDY_FILE, Run, Store
from nmt_nas.search.task import Job, Parent, Task, label_of
from nmt_nas.settings import Values, describe_changes
from nmt_nas.spaces.space import Space, SpaceSettings, canonical_list, listed

_log = logging.getLogger(__name__)
_NEED_STEPS = ("hurdles", "warm_start_steps", "max_step_seconds")


@dataclasses.dataclass(frozen=True)
class Study:
    task: Task
    space: SpaceSettings
    search: SearchConfig
    budget: RunConfig
    seed: int

    def run(self, folder: Path, notes: Values | None = None) -> list[Run]:
        """Runs or resumes the study in `folder`, and returns its ranking. `notes` are saved too."""
        space = self.task.restrict(self.space.build())
        self._check(space)
        baselines, job = self._baselines(space), self._job(space)
        with claim_folder(folder, STUDY_FILE), Store.for_driver(folder) as store:
            self._save_settings(store, folder, notes or {})
            with store.transaction():
                for key, candidate in baselines.items():
                    if not store.find_run(key):
                        store.add_run(key, label_of(candidate), candidate, True, self.seed)
            with progress_bar("Children", self.budget.max_children) as show:
                monitor = Monitor(self.search.reward_metric, self.budget, show)
                Driver(self, space, job, folder, store, monitor).run()
            return store.ranking()

    def _check(self, space: Space) -> None:
        search, task = self.search, self.task
        if search.reward_metric not in task.metrics:
            raise InputError(f"Here --reward_metric is one of: {', '.join(task.metrics)}.")
        if not task.steps and (used := [name for name in _NEED_STEPS if getattr(search, name)]):
            raise InputError(f"--{used[0]} needs a task that trains in steps, and not {task.name}.")
        for flag in ("baselines", "start_from", "warm_start_from"):
            canonical_list(space, flag, getattr(search, flag))
        for architecture in listed(search.start_from):
            if not space.contains(architecture):
                raise InputError(f"--start_from: {architecture} is not in this search's space.")

    def _baselines(self, space: Space) -> dict[str, Values]:
        """By cache key, so that a proposal that equals one shares its result."""
        baselines = {}
        if stock := self.task.stock_candidate(space.flag):
            is_in_space = space.flag in stock
            key = space.cache_key(stock[space.flag]) if is_in_space else "the stock model"
            baselines[key] = stock
        for architecture in listed(self.search.baselines):
            baselines[space.cache_key(architecture)] = {space.flag: architecture}
        return baselines

    def _job(self, space: Space) -> Job:
        """What the jobs of all children share."""
        search, parent = self.search, None
        if search.warm_start_steps:
            named = {space.flag: search.warm_start_from} if search.warm_start_from else {}
            parent = Parent(named, search.warm_start_steps)
        return Job({}, self.seed, (), parent, self.space.max_parameters, search.max_step_seconds)

    def _save_settings(self, store: Store, folder: Path, notes: Values) -> None:
        fixed = {"task": self.task.name, **self.task.settings(), "random_seed": self.seed}
        fixed |= self.space.values() | self.search.values()
        saved = store.settings()
        changes = describe_changes(saved, fixed)
        if changes and any(run.state == "complete" for run in store.runs()):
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
            store.save_settings({**fixed, **self.budget.values(), **needed, **notes})
