"""The driver of a study: asks a strategy, queues children, and tells it their rewards."""

import collections
import contextlib
import dataclasses
import functools
import logging
import math
import time
from pathlib import Path
from typing import TYPE_CHECKING

from nmt_nas.errors import RunError
from nmt_nas.search import workers as work_queue
from nmt_nas.search.hurdles import hurdles_for
from nmt_nas.search.monitor import Monitor
from nmt_nas.search.results import ResultsFile
from nmt_nas.search.store import Run, Store
from nmt_nas.search.strategies.base import Pause, Proposal
from nmt_nas.search.task import Job, Outcome, Task
from nmt_nas.spaces.space import Space, listed

if TYPE_CHECKING:
    from nmt_nas.search.study import Study

_log = logging.getLogger(__name__)
_FAILURES_IN_A_ROW = 4
_TRIES_FOR_A_FIRST_SCORE = 8
# Repeats of a running child wait for its result. With this many for each worker, asking pauses.
_WAITING_A_WORKER = 20
AnyWorkers = work_queue.Workers | work_queue.InDriver


class Driver:
    def __init__(
        self, study: "Study", space: Space, job: Job, folder: Path, store: Store, monitor: Monitor
    ) -> None:
        self._study, self._space, self._job = study, space, job
        self._store, self._monitor = store, monitor
        self._strategy = study.search.strategy_class()(
            space, study.search, study.seed, study.budget.controller_devices
        )
        if state := store.strategy_state():
            self._strategy.restore(state)
        self._named = listed(study.search.start_from)
        self._results = ResultsFile(folder, store, study.task.metrics)

        runs = store.runs()
        # What was running when the last driver stopped, and what failed, gets another go.
        self._queue = collections.deque(run for run in runs if not run.has_ended)
        for run in runs:
            if run.has_ended:
                monitor.count(run)
        self._children = sum(run.is_child for run in runs)
        self._proposals, self._untold = store.count_proposals(), store.count_untold()
        self._failures: list[Run] = []  # In a row.
        self._troubled: list[Run] = []  # Before any run has completed.
        self._has_score = any(run.state == "complete" for run in runs)
        self._is_finished = self._ask() is Pause.FINISHED
        saved = store.settings()
        self._stale_proposals: int = saved.get("stale_proposals", 0)
        self._started = time.monotonic() - 60 * saved.get("minutes_used", 0)

    @property
    def _minutes_used(self) -> float:
        return (time.monotonic() - self._started) / 60

    def run(self) -> None:
        if self._queue or not self._stop_reason():
            _log.info("Searching with %s. A line follows each run.", self._study.search.strategy)
            with self._start_workers() as workers:
                self._fill(workers)
                while workers.busy:
                    if result := workers.next_result(timeout=1):
                        self._finish(*result)
                    self._fill(workers)
        if not self._store.winner():
            causes = [run.cause for run in self._store.runs() if run.cause]
            raise RunError(f"No child completed. {causes[0] if causes else 'Raise the budget.'}")
        _log.info("Stopped at %s, after %d proposals.", self._stop_reason(), self._proposals)

    def _start_workers(self) -> contextlib.AbstractContextManager[AnyWorkers]:
        if self._study.task.answers_at_once:
            return contextlib.nullcontext(work_queue.InDriver())
        return work_queue.start_workers(self._study.budget)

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

    def _fill(self, workers: AnyWorkers) -> None:
        """Asks only when a worker is free, so that each proposal knows all that it can."""
        capacity = workers.capacity()
        while workers.busy < capacity:
            if self._queue:
                self._start(self._queue.popleft(), workers)
            elif self._stop_reason() or self._untold >= _WAITING_A_WORKER * capacity:
                return
            elif isinstance(answer := self._ask(), Pause):
                self._is_finished = answer is Pause.FINISHED
                return
            else:
                self._propose(answer)

    def _ask(self) -> Proposal | Pause:
        if self._proposals < len(self._named):
            return self._strategy.adopt(self._proposals, self._named[self._proposals])
        return self._strategy.ask(self._proposals)

    def _start(self, run: Run, workers: AnyWorkers) -> None:
        task, store = self._study.task, self._store
        with store.transaction():
            store.set_state(run, "running")
        hurdles = hurdles_for(self._study.search, task.steps, store, run.is_baseline)
        job = dataclasses.replace(self._job, candidate=run.candidate, hurdles=hurdles)
        if run.is_baseline:
            job = dataclasses.replace(job, max_parameters=0, max_step_seconds=0.0)
        workers.submit(run, functools.partial(_timed, task, job))

    def _propose(self, proposal: Proposal) -> None:
        space, store = self._space, self._store
        key = space.cache_key(proposal.architecture)
        self._proposals += 1
        self._untold += 1
        self._stale_proposals += 1
        with store.transaction():
            run = store.find_run(key) or self._add_child(key, proposal.architecture)
            store.add_proposal(proposal, run)
            if run.state not in ("queued", "running"):
                self._tell(run)
            self._save_progress()

    def _add_child(self, key: str, architecture: str) -> Run:
        space, store = self._space, self._store
        canonical = space.canonical(architecture)
        run = store.add_run(key, canonical, {space.flag: canonical}, False, self._study.seed)
        if flaw := space.flaw(canonical):
            rejected = Outcome("stopped", cause=flaw)
            run = store.finish_run(run, rejected, None, 0.0, self._minutes_used)
            self._results.append(run)
        else:
            self._queue.append(run)
            self._children += 1
            self._stale_proposals = 0
        return run

    def _finish(self, run: Run, outcome: Outcome) -> None:
        outcome = self._checked(run, outcome)
        search = self._study.search
        score = outcome.metrics.get(search.reward_metric)
        reward = None if outcome.state == "failed" else 0.0
        if score is not None:
            reward = search.reward(score, outcome.parameters, outcome.step_seconds)
            if outcome.state == "stopped":
                ceiling = self._store.lowest_reward_past(outcome.steps)
                reward = reward if ceiling is None else min(reward, ceiling)
        with self._store.transaction():
            run = self._store.finish_run(run, outcome, score, reward, self._minutes_used)
            self._monitor.announce(run, self._minutes_used)
            self._tell(run)
            if self._monitor.best is run:
                self._stale_proposals = 0
            self._save_progress()
        self._results.append(run)
        self._give_up_if_hopeless(run)

    def _checked(self, run: Run, outcome: Outcome) -> Outcome:
        """So that no task's result can rank without a score, or past a limit."""
        metric = self._study.search.reward_metric
        reported = [outcome.metrics, *outcome.at_hurdles.values()]
        if not all(math.isfinite(value) for scores in reported for value in scores.values()):
            state, cause = "diverged", "A dev score is not a finite number."
        elif outcome.state != "complete":
            return outcome
        elif metric not in outcome.metrics:
            state, cause = "failed", f"The task gave no {metric}."
        elif 0 < self._job.max_parameters < outcome.parameters and not run.is_baseline:
            state, cause = "stopped", "It is over --max_parameters."
        else:
            return outcome
        return dataclasses.replace(outcome, state=state, cause=cause, metrics={}, at_hurdles={})

    def _give_up_if_hopeless(self, run: Run) -> None:
        self._has_score |= run.state == "complete"
        self._failures = [*self._failures, run] if run.state == "failed" else []
        self._troubled = [] if self._has_score else [*self._troubled, run]
        if len(self._failures) >= _FAILURES_IN_A_ROW:
            first = self._failures[0].cause
            raise RunError(f"{len(self._failures)} children failed in a row. The first: {first}")
        if len(self._troubled) >= _TRIES_FOR_A_FIRST_SCORE:
            first = self._troubled[0].cause
            raise RunError(f"None of {len(self._troubled)} children completed. The first: {first}")

    def _tell(self, run: Run) -> None:
        for proposal in self._store.take_untold(run):
            self._strategy.tell(proposal, run.reward)
            self._untold -= 1
            if rewards := self._strategy.generation_rewards():
                self._monitor.announce_generation(*self._study.search.best_and_median(rewards))
        self._store.save_strategy(self._strategy.state())

    def _save_progress(self) -> None:
        progress = {"stale_proposals": self._stale_proposals, "minutes_used": self._minutes_used}
        self._store.save_settings(progress)


def _timed(task: Task, job: Job) -> Outcome:
    started = time.perf_counter()
    outcome = task.train(job)
    return dataclasses.replace(outcome, seconds=time.perf_counter() - started)
