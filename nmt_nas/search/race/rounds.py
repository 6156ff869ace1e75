"""Runs a race's rounds after the first, which is the driver's.

Each *heat* is one candidate, trained afresh with a whole schedule, for one round and one seed.
Who runs next follows from the stored heats alone, so a resumed race goes the same way.
"""

import dataclasses
import functools
import logging
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from nmt_nas.console import counted, progress_bar
from nmt_nas.errors import RunError
from nmt_nas.scores import show_score
from nmt_nas.search import workers as work_queue
from nmt_nas.search.outcomes import checked
from nmt_nas.search.plan import Plan
from nmt_nas.search.race.promotion import promoted
from nmt_nas.search.race.schedule import Schedule
from nmt_nas.search.race.variants import late_variants, quick_variants, unlike
from nmt_nas.search.runs import Run
from nmt_nas.search.standings import Stage, Standing, Standings
from nmt_nas.search.store import Store
from nmt_nas.search.task import Outcome, State, timed

_log = logging.getLogger(__name__)
# `compare` takes the seeds just after the study's, and those must be fresh.
_FIRST_EXTRA_SEED = 1_000_000


class _Heat(NamedTuple):
    run: Run
    seed: int


@dataclasses.dataclass(frozen=True)
class Race:
    plan: Plan
    schedule: Schedule
    store: Store
    workers: Callable[[], work_queue.AnyWorkers]
    # Gives the runs of some more architectures, once they have been through the first round.
    # It is also told the minutes that the race will take after that.
    enter: Callable[[Sequence[str], float], list[Run]]

    def run(self) -> None:
        search = self.plan.search
        last_round = search.race_rounds - 1
        stages: list[Stage] = []
        for index in range(1, search.race_rounds):
            ranked = Standings(self.store, stages).leaders
            if index == 1:  # A variant from before a resume was not there when that round ended.
                proposed = self.store.proposed_ids()
                ranked = [one for one in ranked if one.run.is_baseline or one.run.id in proposed]
            else:  # Only the first round stores its rewards, and comes in their order.
                ranked = sorted(ranked, key=self._reward, reverse=True)
            places = self.schedule.entrants(index)
            children = [one.run for one in promoted(self._distinct(ranked), places)]
            if index == last_round:
                variants = late_variants(self.plan, ranked[0].run.candidate)
                minutes = self.schedule.minutes_after_variants(self.plan.seconds_a_run())
                children += self._entered(variants, children, minutes)
            stages.append(self._run_stage(stages, index, children, num_seeds=1))
        self._run_finalists(stages)

    def _run_finalists(self, stages: Sequence[Stage]) -> None:
        """The quick variant is made only now, since a short round's leader is seldom the best."""
        search = self.plan.search
        ranked = [one.run for one in Standings(self.store, stages).leaders]
        children = [run for run in ranked if not run.is_baseline]
        variants = quick_variants(self.plan, ranked[0].candidate)
        minutes = self.schedule.finalists_minutes(self.plan.seconds_a_run())
        quick = self._entered(variants, children, minutes)
        if quick or search.race_seeds > 1:
            finalists = [*children[: search.race_finalists], *quick]
            self._run_stage(stages, search.race_rounds - 1, finalists, search.race_seeds)

    def _reward(self, standing: Standing) -> float:
        bonus = self.plan.size_bonus(standing.run.candidate, standing.round_index)
        return self.plan.rewards.of(standing.score) * bonus

    def _distinct(self, ranked: Sequence[Standing]) -> list[Standing]:
        """Two scales may round to one model, which needs only one place. A baseline keeps its."""
        by_model: dict[Hashable, Standing] = {}
        for one in sorted(ranked, key=lambda one: not one.run.is_baseline):
            by_model.setdefault(self.plan.task.final_model(one.run.candidate), one)
        return [one for one in ranked if one in by_model.values()]

    def _entered(
        self, variants: Sequence[str], children: Sequence[Run], later_minutes: float
    ) -> list[Run]:
        baselines = [run for run in self.store.ranking() if run.is_baseline]
        rivals = [run.candidate for run in (*baselines, *children)]
        runs = self.enter(unlike(self.plan, variants, rivals), later_minutes)
        return [run for run in runs if run.is_complete]

    def _run_stage(
        self, earlier: Sequence[Stage], round_index: int, children: Sequence[Run], num_seeds: int
    ) -> Stage:
        search = self.plan.search
        is_last = round_index == search.race_rounds - 1
        metric = self.plan.final_metric if is_last else self.plan.rewards.metric
        seed = self.plan.job.seed
        extra_seeds = [(seed + _FIRST_EXTRA_SEED + n) % 2**31 for n in range(num_seeds - 1)]
        runs = [*(run for run in self.store.ranking() if run.is_baseline), *children]
        stage = Stage(
            round_index,
            [seed, *extra_seeds],
            [run.id for run in runs],
            metric.name,
            metric.lower_is_better,
        )
        known = self.store.records.heats(round_index)
        heats = [_Heat(run, seed) for seed in stage.seeds for run in runs]
        if missing := [heat for heat in heats if (heat.run.id, heat.seed) not in known]:
            self._run_heats(stage, missing)
        stages = [dataclasses.asdict(one) for one in (*earlier, stage)]
        with self.store.transaction():
            self.store.save_settings({"stages": stages})
        return stage

    def _run_heats(self, stage: Stage, heats: Sequence[_Heat]) -> None:
        search = self.plan.search
        title = f"Round {stage.round_index + 1} of {search.race_rounds}"
        if len(stage.seeds) > 1:
            title = f"Finalists on {len(stage.seeds)} seeds"
        share = search.round_shares()[stage.round_index]
        runs = counted(len(heats), "run")
        _log.info("%s: %s, each of %.0f%% of the final budget.", title, runs, 100 * share)

        work = []
        for heat in heats:
            job = dataclasses.replace(
                self.plan.job,
                candidate=dict(heat.run.candidate),
                seed=heat.seed,
                share=share,
                extra_metrics=(stage.metric,),
                max_parameters=0,
                max_step_seconds=0.0,
            )
            work.append((heat, functools.partial(timed, self.plan.task, job)))
        seconds_a_run = self.plan.seconds_a_run()
        failures = []
        with progress_bar(title, len(heats)) as show:
            finished = work_queue.results_of(self.workers(), work)
            for done, (heat, outcome) in enumerate(finished, start=1):
                outcome = checked(outcome, stage.metric, max_parameters=0)
                show(done, "")
                if outcome.state is State.FAILED:
                    failures.append(f"{heat.run.architecture} failed: {outcome.cause}")
                    continue
                with self.store.transaction():
                    self.store.records.add_heat(heat.run, stage.round_index, heat.seed, outcome)
                progress = f"{done}/{len(heats)}"
                if any(seconds_a_run):
                    minutes = self._minutes_left(stage, len(heats) - done, seconds_a_run)
                    progress += f", {minutes:.0f} min left"
                result = _summary(outcome, stage.metric)
                _log.info("[%s] %s: %s", progress, heat.run.architecture, result)
        if failures:
            raise RunError(f"{failures[0]}\nThe same command goes on from the finished runs.")

    def _minutes_left(self, stage: Stage, heats_left: int, seconds_a_run: Sequence[float]) -> float:
        minutes = self.schedule.minutes_of(heats_left, seconds_a_run[stage.round_index])
        if len(stage.seeds) > 1:  # Nothing follows the finalists.
            return minutes
        return minutes + self.schedule.minutes(seconds_a_run, rounds_done=stage.round_index + 1)


def _summary(outcome: Outcome, metric: str) -> str:
    if outcome.state is not State.COMPLETE:
        return str(outcome.state)
    return f"{metric} {show_score(metric, outcome.metrics[metric])}"
