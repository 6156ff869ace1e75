"""All that a study is to do, checked before anything is written or trained."""

import dataclasses
import functools
from typing import Self

from nmt_nas.errors import InputError
from nmt_nas.limits import Limits
from nmt_nas.scores import PERPLEXITY, Metric
from nmt_nas.search.config import RunConfig
from nmt_nas.search.rewards import Rewards
from nmt_nas.search.strategies.catalog import SearchSettings
from nmt_nas.search.task import Job, Parent, Task, metric_names, metrics_of
from nmt_nas.settings import merge
from nmt_nas.spaces.candidate import Candidate
from nmt_nas.spaces.catalog import SpaceSettings
from nmt_nas.spaces.notation import listed, read_candidate
from nmt_nas.spaces.space import Space

_STOCK_KEY = "the stock model"
_NEED_STEPS = ("hurdles", "warm_start_steps", "max_step_seconds")


@dataclasses.dataclass(frozen=True)
class Plan:
    task: Task
    space: Space
    search: SearchSettings
    budget: RunConfig
    rewards: Rewards
    baselines: dict[str, Candidate]  # By cache key, so that an equal proposal shares the result.
    limits: Limits
    final_metric: Metric  # That of a race's last round.
    job: Job  # What the jobs of all children have in common.

    @classmethod
    def make(
        cls, task: Task, spaces: SpaceSettings, search: SearchSettings, budget: RunConfig, seed: int
    ) -> Self:
        space = task.restrict(spaces.build())
        task.check_names(space.flags)
        search.strategy_class().check(space, search)
        _check_search(task, space, search)
        parent = None
        if search.warm_start_steps:
            named = _named(task, space, "warm_start_from", search.warm_start_from)
            parent = Parent(named[0] if named else Candidate(), search.warm_start_steps)
        metric = metrics_of(task)[search.reward_metric]
        final_metric = metric
        if search.final_metric:
            final_metric = task.metric_named(search.final_metric, "final_metric")
        if "vocab_scale" in space.flags and PERPLEXITY in (metric, final_metric):
            raise InputError(
                "Perplexity does not compare across vocabularies. Give "
                "--reward_metric=bits_per_character, or --keep_fixed=vocab_scale."
            )
        limits = Limits.from_values(spaces.values())
        for name in ("max_latency_ms", "engine"):
            if getattr(limits, name) and not task.footprint(Candidate()):
                raise InputError(f"--{name} needs a block model, as with --space=model.")
        if search.is_race and search.race_size_bonus and not task.footprint(Candidate()):
            raise InputError("--race_size_bonus needs a block model, as with --space=model.")
        also = [task.metric_named(one, "also_metrics") for one in metric_names(budget.also_metrics)]
        job = Job(
            {},
            seed,
            parent=parent,
            max_parameters=spaces.max_parameters,
            max_step_seconds=search.max_step_seconds,
            share=search.round_shares()[0],
            extra_metrics=tuple(one.name for one in also),
        )
        return cls(
            task,
            space,
            search,
            budget,
            Rewards(metric, search),
            _baselines(task, space, search),
            limits,
            final_metric,
            job,
        )

    def seconds_a_run(self) -> list[float]:
        """Predicts one run of each round. They are 0 if the task has no formula."""
        return list(map(self.task.worker_seconds, self.search.round_shares()))

    def size_bonus(self, candidate: Candidate, round_index: int) -> float:
        """Gives the factor for its reward in one of a race's short rounds.

        There a small model's extra steps count for more than its limits, which show only later.
        The sizes are those at the final budget.
        """
        rounds = self.search.race_size_bonus_rounds or self.search.race_rounds
        if not (self.search.is_race and self.search.race_size_bonus and round_index < rounds):
            return 1.0
        relative_size = self._parameters(candidate) / self._stock_parameters
        return float(relative_size**self.search.race_size_bonus)

    @functools.cached_property
    def _stock_parameters(self) -> int:
        return self._parameters(Candidate())

    def _parameters(self, candidate: Candidate) -> int:
        footprint = self.task.footprint(candidate)
        assert footprint, "`make` has checked that the task can tell."
        return footprint.parameters


def _check_search(task: Task, space: Space, search: SearchSettings) -> None:
    if search.reward_metric not in metrics_of(task):
        raise InputError(f"Here --reward_metric is one of: {', '.join(metrics_of(task))}.")
    for name in _NEED_STEPS:
        if getattr(search, name) and not task.steps:
            raise InputError(f"--{name} needs a task that trains in steps, and not {task.name}.")
    if search.is_race and not task.steps:
        raise InputError(f"--race_rounds needs a task that trains in steps, and not {task.name}.")
    if search.hurdles and task.settings().get("train_minutes"):
        raise InputError(
            "--hurdles need equal steps. With --train_minutes, race with --race_rounds."
        )
    for architecture in listed(search.start_from):
        try:
            is_in_space = space.contains(architecture)
        except InputError as error:
            raise InputError(f"--start_from: {error}") from None
        if not is_in_space:
            raise InputError(f"--start_from: {architecture} is not in this search's space.")


def _baselines(task: Task, space: Space, search: SearchSettings) -> dict[str, Candidate]:
    baselines = {}
    stock = Candidate(merge(map(task.stock_candidate, space.flags)))
    if stock or task.changes_stock:
        baselines[space.key_of(stock) or _STOCK_KEY] = stock
    for candidate in _named(task, space, "baselines", search.baselines):
        baselines[space.key_of(candidate) or candidate.label] = candidate
    return baselines


def _named(task: Task, space: Space, flag: str, text: str) -> list[Candidate]:
    """Reads the candidates of a flag, with an error that names it."""
    try:
        named = [read_candidate(one, space.parts, task.parse_setting) for one in listed(text)]
        for candidate in named:
            task.check(candidate)
    except InputError as error:
        raise InputError(f"--{flag}: {error}") from None
    return named
