"""The driver of a study: asks a strategy, queues children, and tells it their rewards."""

import collections
import dataclasses
import functools
import logging
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from nmt_nas.errors import InputError, RunError
from nmt_nas.search.hurdles import hurdles_for
from nmt_nas.search.monitor import Monitor
from nmt_nas.search.outcomes import Troubles, checked
from nmt_nas.search.plan import Plan
from nmt_nas.search.results import ResultsFile
from nmt_nas.search.runs import Run
from nmt_nas.search.standings import Standings
from nmt_nas.search.store import Store
from nmt_nas.search.strategies.base import Pause, Proposal
from nmt_nas.search.task import Outcome, State, metrics_of, timed
from nmt_nas.search.telling import Teller
from nmt_nas.search.workers import AnyWorkers
from nmt_nas.spaces.candidate import Candidate
from nmt_nas.spaces.changes import ORIGIN
from nmt_nas.spaces.notation import listed

_log = logging.getLogger(__name__)
# Repeats of a running child wait for its result. With this many for each worker, asking pauses.
_WAITING_A_WORKER = 20


class Driver:
    """Picks a study up from its store, wherever the last driver left it."""

    def __init__(
        self,
        plan: Plan,
        folder: Path,
        store: Store,
        monitor: Monitor,
        workers: Callable[[], AnyWorkers],
        lag: int = 0,
    ) -> None:
        """`workers` starts them when it is first called. `Teller` explains the `lag`."""
        self._workers = workers
        self._plan = plan
        self._store = store
        self._monitor = monitor
        recorded = dict.fromkeys([*metrics_of(plan.task), *plan.job.extra_metrics])
        self._results = ResultsFile(folder, store, list(recorded))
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
        self._teller = Teller(self._strategy, store, plan.rewards, monitor, lag)
        self._troubles = Troubles(has_score=bool(store.ranking()))
        self._is_finished = self._ask() is Pause.FINISHED
        saved = store.settings()
        self._stale_proposals: int = saved.get("stale_proposals", 0)  # For --patience.
        self._started = time.monotonic() - 60 * saved.get("minutes_used", 0)

    def run(self) -> None:
        if self._queue or not self._stop_reason():
            _log.info("Searching with %s. A line follows each run.", self._plan.search.strategy)
            self._plan.task.warn_of_data()
            self._train(proposes=True)
        if not Standings(self._store).winner:
            causes = [run.cause for run in self._store.runs() if run.cause]
            raise RunError(f"No child completed. {causes[0] if causes else 'Raise the budget.'}")
        if self._plan.search.is_race:  # It goes on, and its --max_children is the schedule's.
            _log.info("Round 1 has ended, after %d proposals.", self._proposals)
        else:
            _log.info("Stopped at %s, after %d proposals.", self._stop_reason(), self._proposals)

    def enter(self, architectures: Sequence[str]) -> list[Run]:
        """Trains children that no strategy has proposed, unless they are known."""
        keys = list(map(self._plan.space.cache_key, architectures))
        with self._store.transaction():
            for key, architecture in zip(keys, architectures, strict=True):
                if key not in self._run_ids:
                    self._add_child(key, architecture)
        if self._queue:
            self._train(proposes=False)
        return [self._store.run(self._run_ids[key]) for key in keys]

    def _train(self, proposes: bool) -> None:
        workers = self._workers()
        self._fill(workers, proposes)
        while workers.busy:
            if result := workers.next_result(timeout=1):
                self._finish(*result)
            self._fill(workers, proposes)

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
                run = self._add_run(key, candidate.label or ORIGIN, candidate, is_baseline=True)
                self._note_footprint(run)
                self._queue.append(run)

    def _add_run(self, key: str, name: str, candidate: Candidate, is_baseline: bool) -> Run:
        run = self._store.add_run(key, name, candidate, is_baseline, self._plan.job.seed)
        self._run_ids[key] = run.id
        return run

    def _note_footprint(self, run: Run) -> str:
        """Stores it, if the task can predict it, and says which limit it is over."""
        footprint = self._plan.task.footprint(run.candidate)
        if not footprint:
            return ""
        self._store.records.save_footprint(run, footprint)
        return self._plan.limits.excess(footprint)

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

    def _fill(self, workers: AnyWorkers, proposes: bool) -> None:
        """Asks only when a worker is free, so that each proposal knows all that it can."""
        capacity = workers.capacity()
        while workers.busy < capacity:
            if self._queue:
                self._start(self._queue.popleft(), workers)
                continue
            if not proposes or self._stop_reason() or not self._teller.catch_up():
                return
            if workers.busy and self._teller.untold >= _WAITING_A_WORKER * capacity:
                return
            answer = self._ask()
            if answer is Pause.WAIT and self._teller.tell_oldest():
                continue
            if isinstance(answer, Pause):
                self._is_finished = answer is Pause.FINISHED
                return
            self._propose(answer)

    def _ask(self) -> Proposal | Pause:
        named = listed(f"{self._plan.space.origin};{self._plan.search.start_from}")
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
        workers.submit(run, functools.partial(timed, plan.task, job))

    def _propose(self, proposal: Proposal) -> None:
        """A proposal of a known child shares that child's outcome, and is still told."""
        key = self._plan.space.cache_key(proposal.architecture)
        self._proposals += 1
        self._teller.untold += 1
        self._stale_proposals += 1
        with self._store.transaction():
            if key in self._run_ids:
                run = self._store.run(self._run_ids[key])
            else:
                run = self._add_child(key, proposal.architecture)
            self._store.add_proposal(proposal, run)
            if not run.state.is_pending:
                self._teller.has_ended(run)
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
        return self._plan.space.flaw(run.architecture) or self._note_footprint(run)

    def _finish(self, run: Run, outcome: Outcome) -> None:
        metric = self._plan.rewards.metric.name
        max_parameters = 0 if run.is_baseline else self._plan.job.max_parameters
        outcome = checked(outcome, metric, max_parameters)
        score = outcome.metrics.get(metric)
        reward = self._reward(run, outcome, score)
        with self._store.transaction():
            run = self._store.finish_run(run, outcome, score, reward, self._minutes_used)
            self._monitor.announce(run, self._minutes_used, self._children_expected())
            self._teller.has_ended(run)
            if self._monitor.best is run:
                self._stale_proposals = 0
            self._save_progress()
        self._results.append(run)
        self._troubles.give_up_if_hopeless(run)

    def _reward(self, run: Run, outcome: Outcome, score: float | None) -> float | None:
        if score is None:
            return None if outcome.state is State.FAILED else 0.0
        reward = self._plan.rewards.of(score, outcome.parameters, outcome.step_seconds)
        reward *= self._plan.size_bonus(run.candidate, round_index=0)
        if outcome.state is State.STOPPED:  # It never earns more than a child that went further.
            ceiling = self._store.lowest_reward_past(outcome.steps)
            if ceiling is not None:
                return min(reward, ceiling)
        return reward

    def _save_progress(self) -> None:
        progress = {"stale_proposals": self._stale_proposals, "minutes_used": self._minutes_used}
        self._store.save_settings(progress)
