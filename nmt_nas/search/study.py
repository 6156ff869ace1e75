"""A study: one search in one folder, which saves its settings and resumes only with the same."""

import contextlib
import dataclasses
import functools
import json
import logging
import math
from collections.abc import Sequence
from pathlib import Path

from nmt_nas import plugins
from nmt_nas.console import progress_bar
from nmt_nas.errors import InputError
from nmt_nas.folders import claim_folder
from nmt_nas.search import workers as work_queue
from nmt_nas.search.config import RunConfig
from nmt_nas.search.driver import Driver
from nmt_nas.search.monitor import Monitor
from nmt_nas.search.plan import Plan
from nmt_nas.search.race.rounds import Race
from nmt_nas.search.race.schedule import Schedule, schedule_for
from nmt_nas.search.results import write_front
from nmt_nas.search.runs import Run
from nmt_nas.search.standings import Standings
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
        with (
            claim_folder(folder, STUDY_FILE),
            Store.for_driver(folder) as store,
            contextlib.ExitStack() as stack,
        ):
            self._save_settings(plan, store, folder, notes or {})
            schedule = self._schedule(plan, store) if self.search.is_race else None
            later_minutes = 0.0
            if schedule:  # Its count of children takes the place of the clock.
                first_round = {"max_children": schedule.children, "max_minutes": 0.0}
                budget = RunConfig.from_values({**self.budget.values(), **first_round})
                plan = dataclasses.replace(plan, budget=budget)
                later_minutes = schedule.minutes(plan.seconds_a_run(), rounds_done=1)

            @functools.cache
            def workers() -> work_queue.AnyWorkers:
                if self.task.answers_at_once:
                    return work_queue.InDriver()
                return stack.enter_context(work_queue.start_workers(self.budget))

            with progress_bar("Children", plan.budget.max_children) as show:
                monitor = Monitor(plan.rewards.metric, plan.budget, show, later_minutes)
                lag = schedule.lag if schedule else 0
                driver = Driver(plan, folder, store, monitor, workers, lag)
                driver.run()
            if schedule:

                def enter(variants: Sequence[str], minutes_after: float) -> list[Run]:
                    monitor.restart(minutes_after)
                    return driver.enter(variants)

                Race(plan, schedule, store, workers, enter).run()
            standings = Standings(store)
            write_front(folder, standings)
        return [standing.run for standing in standings.ranking]

    def least_minutes(self) -> float:
        """Predicts the time of the smallest race that it would run."""
        budget = dataclasses.replace(self.budget, max_minutes=0.0)
        plan = Plan.make(self.task, self.space, self.search, budget, self.seed)
        schedule = schedule_for(plan, work_queue.count_workers(budget)).smallest()
        return schedule.minutes(plan.seconds_a_run())

    def _schedule(self, plan: Plan, store: Store) -> Schedule:
        """A resumed race keeps the workers that it planned for, and so goes the same way."""
        workers = store.settings().get("planned_workers") or work_queue.count_workers(self.budget)
        schedule = schedule_for(plan, workers)
        with store.transaction():
            store.save_settings({"planned_workers": workers})
        entrants = ", ".join(
            str(schedule.entrants(index)) for index in range(self.search.race_rounds)
        )
        minutes = schedule.minutes(plan.seconds_a_run())
        cost = f", in about {math.ceil(minutes)} minutes" if minutes else ""
        _log.info("The race's rounds have %s children%s.", entrants, cost)
        return schedule

    def _save_settings(self, plan: Plan, store: Store, folder: Path, notes: Values) -> None:
        fixed = {  # What decides the scores and the proposals.
            "task": self.task.name,
            **self.task.settings(),
            "random_seed": self.seed,
            **self.space.values(),
            **self.search.values(),
        }
        fixed = json.loads(json.dumps(fixed))  # As the store gives it back.
        of_metric = metric_settings(plan.rewards.metric)
        saved = store.settings()
        if saved:  # It may be older than some of today's settings.
            groups = [type(self.space), type(self.search)]
            defaults = json.loads(json.dumps(defaults_of(groups)))
            saved = {**self.task.default_settings(), **defaults, **saved}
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
