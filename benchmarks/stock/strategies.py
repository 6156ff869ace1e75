"""Which strategy suits --space=model? Each searches a stand-in, fitted to a real first round.

A real round takes an hour, and two of one strategy differ more than two strategies do. The stand-in
adds up one effect for each choice, so it says nothing of choices that help only together.
"""

import dataclasses
import functools
import hashlib
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.stock import searches
from benchmarks.stock.trials import Lab, Row
from nmt_nas.api import NMT_NAS
from nmt_nas.scores import BITS_PER_CHARACTER
from nmt_nas.search.config import RunConfig
from nmt_nas.search.report.effects import usual_range
from nmt_nas.search.standings import Standing
from nmt_nas.search.study import Study
from nmt_nas.search.task import Job, Outcome, State, Task
from nmt_nas.spaces.catalog import SpaceConfig
from nmt_nas.spaces.space import Space

STRATEGIES = ("random", "evolution", "tpe", "ppo")
_STUDIES = 20
_LEADERS = 5  # Of a first round. Later rounds would choose among about so many.
_PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0)


@dataclasses.dataclass(frozen=True)
class Fit:
    """A ridge regression of the score's logarithm on a child's choices."""

    space: Space
    intercept: float
    effects: dict[str, float]
    error: float  # The root mean square, on children that were each left out in turn.

    @classmethod
    def of(cls, space: Space, children: Sequence[Standing]) -> "Fit":
        traits = [space.traits(child.run.architecture) for child in children]
        names = sorted({name for own in traits for name in own})
        design = np.array([[True, *(name in own for name in names)] for own in traits], float)
        scores = [child.score for child in children]
        logs = np.log(np.clip(scores, *usual_range(scores)))

        def with_penalty(penalty: float) -> Fit:
            penalties = np.diag([0.0] + [penalty] * len(names))
            solver = np.linalg.solve(design.T @ design + penalties, design.T)
            sizes = solver @ logs
            left_out = (logs - design @ sizes) / (1 - np.diag(design @ solver))
            effects = dict(zip(names, sizes[1:], strict=True))
            return cls(space, sizes[0], effects, float(np.sqrt(np.mean(left_out**2))))

        return min(map(with_penalty, _PENALTIES), key=lambda fit: fit.error)

    def gain(self, architecture: str) -> float:
        """Gives the fall in the logarithm, from stock's."""
        return -sum(self.effects.get(trait, 0.0) for trait in self.space.traits(architecture))


@dataclasses.dataclass
class StandIn(Task):
    """Its scores are the fit's, with as much noise as the fit leaves unexplained."""

    name = "stand_in"
    metrics = (BITS_PER_CHARACTER,)
    answers_at_once = True
    changes_stock = True
    fit: Fit

    def train(self, job: Job) -> Outcome:
        architecture = self.fit.space.architecture_of(job.candidate)
        digest = hashlib.sha256(architecture.encode()).digest()
        noise = np.random.default_rng([job.seed, *digest]).normal(scale=self.fit.error)
        score = np.exp(self.fit.intercept - self.fit.gain(architecture) + noise)
        return Outcome(State.COMPLETE, metrics={BITS_PER_CHARACTER.name: float(score)})


def compare_strategies(lab: Lab, corpus: str) -> None:
    settings, children = searches.first_round(lab, corpus, "random")
    space = SpaceConfig.from_values(settings)
    task = StandIn(Fit.of(space.build(), children))
    for strategy in STRATEGIES:
        work = functools.partial(_measure, task, space, strategy, len(children))
        lab.table("strategies").row({"corpus": corpus, "strategy": strategy}, work)


def _measure(task: StandIn, space: SpaceConfig, strategy: str, children: int) -> Row:
    """Gives the percent of bits that a round's leaders truly save, without their noise."""
    one_round = {"race_rounds": 1, "final_metric": ""}
    given = NMT_NAS.read("search", {}, preset="stock_search", strategy=strategy)
    search = NMT_NAS.search_group().from_values({**given.values, **one_round})
    gains = []
    for seed in range(_STUDIES):
        study = Study(task, space, search, RunConfig(max_children=children), seed)
        with tempfile.TemporaryDirectory() as scratch:
            leaders = study.run(Path(scratch))[:_LEADERS]
        gains.append(100 * statistics.fmean(task.fit.gain(run.architecture) for run in leaders))
    return {
        "children": children,
        "noise_percent": 100 * task.fit.error,
        "gain_percent": statistics.fmean(gains),
        "standard_error": statistics.stdev(gains) / len(gains) ** 0.5,
    }
