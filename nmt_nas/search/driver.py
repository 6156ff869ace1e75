"""The driver of a study: asks a strategy, queues children, and tells it their rewards."""

import collections
import contextlib
import dataclasses
import functools
import logging
import math
import time
from pathlib import Path

from nmt_nas.errors import InputError, RunError
from nmt_nas.search import workers as work_queue
from nmt_nas.search.hurdles import hurdles_for
from nmt_nas.search.monitor import Monitor
from nmt_nas.search.outcomes import Troubles, checked
from nmt_nas.search.plan import Plan
from nmt_nas.search.results import ResultsFile
from nmt_nas.search.runs import Run
from nmt_nas.search.store import Store, Told
from nmt_nas.search.strategies.base import Pause, Proposal
from nmt_nas.search.task import Job, Outcome, State, Task, metrics_of
from nmt_nas.spaces.candidate import Candidate
from nmt_nas.spaces.notation import listed

_log = logging.getLogger(__name__)
# Repeats of a running child wait for its result. With this many for each worker, asking pauses.
_WAITING_A_WORKER = 20
AnyWorkers = work_queue.Workers | work_queue.InDriver


class Driver:
    """Picks a study up from its store, wherever the last driver left it."""

    def __init__(self, plan: Plan, folder: Path, store: Store, monitor: Monitor) -> None:
        self._plan = plan
        self._store = store
        self._monitor = monitor
        self._results = ResultsFile(folder, store, list(metrics_of(plan.task)))
        self._strategy = plan.search.strategy_class()(
            plan.space, plan.search, plan.job.seed, plan.budget.controller_devices
        )
        if state := store.strategy_state():
            self._strategy.restore(state)

        self._queue: collections.deque[Run] = collections.deque()
        self._run_ids: dict[str, int] = {}  # By cache key.
        self._children = 0
        with store.transaction():
            self._take_up_runs()
        self._proposals = store.count_proposals()
        self._untold = store.count_untold()
        self._troubles = Troubles(has_score=bool(store.ranking()))
        self._is_finished = self._ask() is Pause.FINISHED
        saved = store.settings()
        self._stale_proposals: int = saved.get("stale_proposals", 0)  # For --patience.
        self._started = time.monotonic() - 60 * saved.get("minutes_used", 0)

    def run(self) -> None:
        if self._queue or not self._stop_reason():
            _log.info("Searching with %s. A line follows each run.", self._plan.search.strategy)
            self._plan.task.warn_of_data()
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

    @property
    def _minutes_used(self) -> float:
        return (time.monotonic() - self._started) / 60

    def _take_up_runs(self) -> None:
        """Queues what was running or had failed, and any baselines that the store lacks."""
        plan = self._plan
        for run in self._store.runs():
            # A later release may find more architectures equal, so the key is worked out anew.
            key = plan.space.key_of(run.candidate) or run.cache_key
            self._run_ids.setdefault(key, run.id)
            if run.is_child:
                self._children += 1
            if run.state.is_final:
                self._monitor.count(run)
            else:
                self._store.queue_again(run)
                self._queue.append(run)
        for key, candidate in plan.baselines.items():
            if key not in self._run_ids:
                self._queue.append(self._add_run(key, candidate.label, candidate, is_baseline=True))

    def _add_run(self, key: str, name: str, candidate: Candidate, is_baseline: bool) -> Run:
        run = self._store.add_run(key, name, candidate, is_baseline, self._plan.job.seed)
        self._run_ids[key] = run.id
        return run

    def _start_workers(self) -> contextlib.AbstractContextManager[AnyWorkers]:
        if self._plan.task.answers_at_once:
            return contextlib.nullcontext(work_queue.InDriver())
        return work_queue.start_workers(self._plan.budget)

    def _stop_reason(self) -> str | None:
        used = {
            "max_children": self._children,
            "max_proposals": self._proposals,
            "max_minutes": self._minutes_used,
            "patience": self._stale_proposals,
        }
        for name, amount in used.items():
            limit = getattr(self._plan.budget, name)
            if 0 < limit <= amount:
                return f"--{name}={limit:g}"
        return "the strategy's end" if self._is_finished else None

    def _children_expected(self) -> int:
        """Estimates how many children the study will have when it stops."""
        budget = self._plan.budget
        room = max(0, budget.max_children - self._children)
        proposals_left = self._strategy.proposals_left(self._proposals, enough=room)
        if budget.max_proposals:
            proposals_left = min(proposals_left, max(0, budget.max_proposals - self._proposals))
        if math.isinf(proposals_left):
            return self._children + room
        share_that_is_new = self._children / self._proposals if self._children else 1
        return self._children + min(room, round(share_that_is_new * proposals_left))

    def _fill(self, workers: AnyWorkers) -> None:
        """Asks only when a worker is free, so that each proposal knows all that it can."""
        capacity = workers.capacity()
        while workers.busy < capacity:
            if self._queue:
                self._start(self._queue.popleft(), workers)
                continue
            if self._stop_reason() or self._untold >= _WAITING_A_WORKER * capacity:
                return
            answer = self._ask()
            if isinstance(answer, Pause):
                self._is_finished = answer is Pause.FINISHED
                return
            self._propose(answer)

    def _ask(self) -> Proposal | Pause:
        named = listed(self._plan.search.start_from)
        if self._proposals < len(named):
            return self._strategy.adopt(self._proposals, named[self._proposals])
        return self._strategy.ask(self._proposals)

    def _start(self, run: Run, workers: AnyWorkers) -> None:
        plan = self._plan
        with self._store.transaction():
            self._store.set_state(run, State.RUNNING)
        hurdles = hurdles_for(
            plan.search, plan.rewards.metric, plan.task.steps, self._store, run.is_baseline
        )
        job = dataclasses.replace(plan.job, candidate=dict(run.candidate), hurdles=hurdles)
        if run.is_baseline:
            job = dataclasses.replace(job, max_parameters=0, max_step_seconds=0.0)
        workers.submit(run, functools.partial(_timed, plan.task, job))

    def _propose(self, proposal: Proposal) -> None:
        """A proposal of a known child shares that child's outcome, and is still told."""
        key = self._plan.space.cache_key(proposal.architecture)
        self._proposals += 1
        self._untold += 1
        self._stale_proposals += 1
        with self._store.transaction():
            if key in self._run_ids:
                run = self._store.run(self._run_ids[key])
            else:
                run = self._add_child(key, proposal.architecture)
            self._store.add_proposal(proposal, run)
            if not run.state.is_pending:
                self._tell(run)
            self._save_progress()

    def _add_child(self, key: str, architecture: str) -> Run:
        space = self._plan.space
        canonical = space.canonical(architecture)
        run = self._add_run(key, canonical, space.candidate(canonical), is_baseline=False)
        if flaw := self._flaw_of(run):
            rejected = Outcome(State.STOPPED, cause=flaw)
            run = self._store.finish_run(run, rejected, None, 0.0, self._minutes_used)
            self._results.append(run)
        else:
            self._queue.append(run)
            self._children += 1
            self._stale_proposals = 0
        return run

    def _flaw_of(self, run: Run) -> str:
        """Settings that are each in their space may still make no model together."""
        try:
            self._plan.task.check(run.candidate)
        except InputError as error:
            return str(error)
        return self._plan.space.flaw(run.architecture)

    def _finish(self, run: Run, outcome: Outcome) -> None:
        metric = self._plan.rewards.metric.name
        max_parameters = 0 if run.is_baseline else self._plan.job.max_parameters
        outcome = checked(outcome, metric, max_parameters)
        score = outcome.metrics.get(metric)
        reward = self._reward(outcome, score)
        with self._store.transaction():
            run = self._store.finish_run(run, outcome, score, reward, self._minutes_used)
            self._monitor.announce(run, self._minutes_used, self._children_expected())
            self._tell(run)
            if self._monitor.best is run:
                self._stale_proposals = 0
            self._save_progress()
        self._results.append(run)
        self._troubles.give_up_if_hopeless(run)

    def _reward(self, outcome: Outcome, score: float | None) -> float | None:
        if score is None:
            return None if outcome.state is State.FAILED else 0.0
        reward = self._plan.rewards.of(score, outcome.parameters, outcome.step_seconds)
        if outcome.state is State.STOPPED:  # It never earns more than a child that went further.
            ceiling = self._store.lowest_reward_past(outcome.steps)
            if ceiling is not None:
                return min(reward, ceiling)
        return reward

    def _tell(self, run: Run) -> None:
        if run.state.is_final:
            for proposal in self._store.take_proposals(run, Told.FAILURE_BEING_RETRIED):
                self._strategy.revise(proposal, run.reward or 0.0)
        for proposal in self._store.take_proposals(run, Told.NOTHING):
            self._strategy.tell(proposal, run.reward)
            self._untold -= 1
            if rewards := self._strategy.generation_rewards():
                self._monitor.announce_generation(*self._plan.rewards.best_and_median(rewards))
        self._store.save_strategy(self._strategy.state())

    def _save_progress(self) -> None:
        progress = {"stale_proposals": self._stale_proposals, "minutes_used": self._minutes_used}
        self._store.save_settings(progress)


def _timed(task: Task, job: Job) -> Outcome:
    started = time.perf_counter()
    outcome = task.train(job)
    return dataclasses.replace(outcome, seconds=time.perf_counter() - started)
