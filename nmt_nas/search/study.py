"""The driver of a study: asks a strategy, queues children, and tells it their rewards."""

import collections
import dataclasses
import logging
import math
import time
from pathlib import Path

from nmt_nas.console import progress_bar
from nmt_nas.errors import InputError, RunError
from nmt_nas.files import claim_folder
from nmt_nas.search.config import RunConfig, SearchConfig
from nmt_nas.search.monitor import Monitor
from nmt_nas.search.results import ResultsFile
from nmt_nas.search.store import STUDY_FILE, Run, Store
from nmt_nas.search.strategies.base import Pause, Proposal
from nmt_nas.search.task import Outcome, Task
from nmt_nas.search.workers import Workers, start_workers
from nmt_nas.settings import Values, describe_changes
from nmt_nas.spaces.space import Space, SpaceSettings

_log = logging.getLogger(__name__)
_FAILURES_IN_A_ROW = 4
# Repeats of a running child wait for its result. With this many for each worker, asking pauses.
_WAITING_A_WORKER = 20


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
        baselines = self._baselines(space)
        with (
            claim_folder(folder, STUDY_FILE),
            Store.for_driver(folder) as store,
        ):
            self._save_settings(store, folder, notes or {})
            with store.transaction():
                for key, candidate in baselines.items():
                    if not store.find_run(key):
                        label = " ".join(f"{name}={value}" for name, value in candidate.items())
                        store.add_run(key, label, candidate, True, self.seed)
            with progress_bar("Children", self.budget.max_children) as show:
                monitor = Monitor(self.search.reward_metric, self.budget, show)
                _Driver(self, space, folder, store, monitor).run()
            return store.ranking()

    def _baselines(self, space: Space) -> dict[str, Values]:
        """By cache key, so that a proposal that equals one shares its result."""
        stock = self.task.stock_candidate(space.flag)
        is_in_space = space.flag in stock
        baselines = {
            space.cache_key(stock[space.flag]) if is_in_space else "the stock model": stock
        }
        for architecture in filter(None, map(str.strip, self.search.baselines.split(";"))):
            try:
                baselines[space.cache_key(architecture)] = {space.flag: architecture}
            except InputError as error:
                raise InputError(f"--baselines={self.search.baselines}: {error}") from None
        return baselines

    def _save_settings(self, store: Store, folder: Path, notes: Values) -> None:
        fixed = {"task": self.task.name, **self.task.settings(), "random_seed": self.seed}
        fixed |= self.space.values() | self.search.values()
        saved = store.settings()
        changes = describe_changes(saved, fixed)
        if changes and any(run.has_ended for run in store.runs()):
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
            store.save_settings({**fixed, **self.budget.values(), **notes})


class _Driver:
    def __init__(
        self, study: Study, space: Space, folder: Path, store: Store, monitor: Monitor
    ) -> None:
        self._study, self._store, self._monitor = study, store, monitor
        self._space = space
        self._strategy = study.search.strategy_class()(
            self._space, study.search, study.seed, study.budget.controller_devices
        )
        if state := store.strategy_state():
            self._strategy.restore(state)
        self._results = ResultsFile(folder, store, study.task.metrics)

        runs = store.runs()
        # What was running when the last driver stopped, and what failed, gets another go.
        self._queue = collections.deque(run for run in runs if not run.has_ended)
        for run in runs:
            if run.has_ended:
                monitor.count(run)
        self._children = sum(not run.is_baseline for run in runs)
        self._proposals, self._untold = store.count_proposals(), store.count_untold()
        self._failures: list[Run] = []
        self._is_finished = self._strategy.ask(self._proposals) is Pause.FINISHED
        saved = store.settings()
        self._stale_proposals: int = saved.get("stale_proposals", 0)
        self._started = time.monotonic() - 60 * saved.get("minutes_used", 0)

    @property
    def _minutes_used(self) -> float:
        return (time.monotonic() - self._started) / 60

    def run(self) -> None:
        if self._queue or not self._stop_reason():
            with start_workers(self._study.task, self._study.budget) as workers:
                self._fill(workers)
                while workers.busy:
                    if result := workers.next_result(timeout=1):
                        self._finish(*result)
                    self._fill(workers)
        if not self._store.winner():
            causes = [run.cause for run in self._store.runs() if run.cause]
            raise RunError(f"No child completed. {causes[0] if causes else 'Raise the budget.'}")
        _log.info("Stopped at %s, after %d proposals.", self._stop_reason(), self._proposals)

    def _stop_reason(self) -> str | None:
        used = {
            "max_children": self._children,
            "max_proposals": self._proposals,
            "max_minutes": self._minutes_used,
            "patience": self._stale_proposals,
        }
        for name, amount in used.items():
            if 0 < (limit := getattr(self._study.budget, name)) <= amount:
                return f"--{name}={limit:g}"
        return "the strategy's end" if self._is_finished else None

    def _fill(self, workers: Workers) -> None:
        """Asks only when a worker is free, so that each proposal knows all that it can."""
        capacity = workers.capacity()
        while workers.busy < capacity:
            if self._queue:
                run = self._queue.popleft()
                with self._store.transaction():
                    self._store.set_state(run, "running")
                workers.submit(run)
            elif self._stop_reason() or self._untold >= _WAITING_A_WORKER * capacity:
                return
            elif isinstance(answer := self._strategy.ask(self._proposals), Pause):
                self._is_finished = answer is Pause.FINISHED
                return
            else:
                self._propose(answer)

    def _propose(self, proposal: Proposal) -> None:
        space, store = self._space, self._store
        key = space.cache_key(proposal.architecture)
        self._proposals += 1
        self._untold += 1
        self._stale_proposals += 1
        with store.transaction():
            run = store.find_run(key)
            if not run:
                canonical = space.canonical(proposal.architecture)
                run = store.add_run(
                    key, canonical, {space.flag: canonical}, False, self._study.seed
                )
                self._queue.append(run)
                self._children += 1
                self._stale_proposals = 0
            store.add_proposal(proposal, run)
            if run.state not in ("queued", "running"):
                self._tell(run)
            self._save_progress()

    def _finish(self, run: Run, outcome: Outcome) -> None:
        if outcome.state == "complete" and not all(map(math.isfinite, outcome.metrics.values())):
            cause = "A dev score is not a finite number."
            outcome = dataclasses.replace(outcome, state="diverged", metrics={}, cause=cause)
        search = self._study.search
        score, reward = None, 0.0 if outcome.state == "diverged" else None
        if outcome.state == "complete":
            score = outcome.metrics[search.reward_metric]
            reward = search.reward(score)
        with self._store.transaction():
            run = self._store.finish_run(run, outcome, score, reward)
            self._tell(run)
            self._monitor.announce(run, self._minutes_used)
            if self._monitor.best is run:
                self._stale_proposals = 0
            self._save_progress()
        self._results.append(run)
        self._failures = [*self._failures, run] if run.state == "failed" else []
        if len(self._failures) >= _FAILURES_IN_A_ROW:
            first = self._failures[0].cause
            raise RunError(f"{len(self._failures)} children failed in a row. The first: {first}")

    def _tell(self, run: Run) -> None:
        for proposal in self._store.take_untold(run):
            self._strategy.tell(proposal, run.reward)
            self._untold -= 1
        self._store.save_strategy(self._strategy.state())

    def _save_progress(self) -> None:
        progress = {"stale_proposals": self._stale_proposals, "minutes_used": self._minutes_used}
        self._store.save_settings(progress)
