"""How a study's runs rank: by how far they got in its race, if it has one, and then by score."""

import dataclasses
import functools
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from nmt_nas.limits import Footprint, Limits
from nmt_nas.scores import Metric, show_score
from nmt_nas.search.fronts import pareto_front
from nmt_nas.search.runs import Run
from nmt_nas.search.store import Store
from nmt_nas.search.study_format import saved_metric


@dataclasses.dataclass(frozen=True)
class Stage:
    """A round after the first that has ended. The finalists' seeds are a stage of their own."""

    round_index: int
    seeds: Sequence[int]
    run_ids: Sequence[int]
    metric: str
    lower_is_better: bool


class Standing(NamedTuple):
    """One run's result in one round."""

    run: Run
    round_index: int
    metric: Metric
    scores: Sequence[float]  # By seed.
    steps: int
    seconds: float  # Of one seed, on a worker.
    footprint: Footprint  # Of its model at the final budget.

    @property
    def score(self) -> float:
        return statistics.fmean(self.scores)

    @property
    def shown(self) -> str:
        return show_score(self.metric.name, self.score)

    @property
    def latency_ms(self) -> float:
        return self.footprint.latency_ms


class Standings:
    """Attributes:
    by_stage: the complete runs of the first round and of each later stage, best first.
    """

    def __init__(self, store: Store, stages: Sequence[Stage] | None = None) -> None:
        """By default, it counts every stage that has ended."""
        self.settings = store.settings()
        self._store = store
        self._proposed = store.proposed_ids()
        self._footprints = store.records.footprints()
        if stages is None:
            stages = [Stage(**stage) for stage in self.settings.get("stages", [])]
        first_round = list(map(self._in_first_round, store.ranking()))
        self.by_stage = [first_round, *map(self._in_stage, stages)]

    @property
    def leaders(self) -> list[Standing]:
        """Those of the last stage that any run has completed."""
        return next((ranked for ranked in reversed(self.by_stage) if ranked), [])

    @functools.cached_property
    def ranking(self) -> list[Standing]:
        """Every run, with its result in the furthest stage that it completed."""
        furthest: dict[int, Standing] = {}
        for ranked in reversed(self.by_stage):
            for standing in ranked:
                furthest.setdefault(standing.run.id, standing)
        return list(furthest.values())

    @property
    def children(self) -> list[Standing]:
        return [one for one in self.ranking if not one.run.is_baseline]

    @property
    def baseline(self) -> Standing | None:
        """The best baseline that is within the study's limits."""
        limits = Limits.from_values(self.settings)
        allowed = (one for one in self.ranking if not limits.excess(one.footprint))
        return next((one for one in allowed if one.run.is_baseline), None)

    @property
    def winner(self) -> Standing | None:
        """The best run that the search tried. A baseline counts only if it was proposed too."""
        for one in self.ranking:
            if not one.run.is_baseline:
                return one
            if one.run.id in self._proposed and one == self.baseline:
                return one
        return None

    @property
    def front(self) -> list[Standing]:
        """Those of the last round that none beats in both score and latency, quickest first."""
        last_round = [one for one in self.ranking if one.round_index == self.leaders[0].round_index]
        timed = [one for one in last_round if one.latency_ms]
        return pareto_front(
            timed, lambda one: one.latency_ms, lambda one: one.metric.gain(one.score)
        )

    def _in_first_round(self, run: Run) -> Standing:
        metric = saved_metric(self.settings)
        steps = run.steps or 0
        footprint = self._footprint(run)
        return Standing(run, 0, metric, [run.score or 0.0], steps, run.seconds or 0.0, footprint)

    def _in_stage(self, stage: Stage) -> list[Standing]:
        """A run that diverged on any seed has not completed it. In a tie, a baseline is first."""
        metric = Metric(stage.metric, stage.lower_is_better)
        known = self._store.records.heats(stage.round_index)
        standings = []
        for run in map(self._store.run, stage.run_ids):
            heats = [known[run.id, seed] for seed in stage.seeds]
            if all(heat.scores for heat in heats):
                scores = [heat.scores[metric.name] for heat in heats]
                cost = (heats[0].steps, heats[0].seconds)
                standings.append(
                    Standing(run, stage.round_index, metric, scores, *cost, self._footprint(run))
                )
        return sorted(standings, key=lambda one: (-metric.gain(one.score), one.run.id))

    def _footprint(self, run: Run) -> Footprint:
        return self._footprints.get(run.id) or Footprint(run.parameters or 0, 0.0)
