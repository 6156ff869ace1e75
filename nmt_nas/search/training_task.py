"""A task whose children are models that `fit` trains."""

import abc
import dataclasses
import gc
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from nmt_nas.errors import DivergedError, InputError
from nmt_nas.limits import Footprint
from nmt_nas.scores import Metric, Scores
from nmt_nas.search.task import Job, Outcome, Parent, State, Task, metric_among, metrics_of
from nmt_nas.settings import Config, Value, Values, defaults_of, fields_of, parse_value
from nmt_nas.spaces.candidate import Candidate
from nmt_nas.training.result import Trained
from nmt_nas.training.settings import RunSettings

if TYPE_CHECKING:
    from nmt_nas.training.run import Run

_TIMED_STEPS = 10  # After which a child's speed is judged.


class Folder(Protocol):
    """A data folder."""

    @property
    def path(self) -> Path: ...

    def fingerprint(self) -> str: ...

    def test_fingerprint(self) -> str: ...


class Planner(Protocol):
    """Works out each candidate's size or steps. In a given time, a quicker one gets more steps."""

    @property
    def minutes(self) -> float: ...

    @property
    def groups(self) -> Sequence[type[Config]]: ...

    def settings_for(self, candidate: Values, share: float = 1.0) -> RunSettings: ...

    def footprint(self, candidate: Values) -> Footprint | None: ...

    def worker_seconds(self, share: float) -> float: ...

    def values(self) -> dict[str, Any]: ...


class TrainingTask(Task):
    """Subclasses import TensorFlow inside their methods, since only workers need it."""

    folder: Folder
    test_metrics: Sequence[Metric]  # All that `compare` can show.
    usual_test_metrics: Sequence[Metric]  # Those that it shows unless asked for others.
    planner: Planner | None = None

    def __init__(self, folder: Folder, child: RunSettings) -> None:
        self.folder = folder
        self.child = child  # The settings that a candidate overrides.
        self.steps = child.training.num_train_steps
        self._fingerprint = folder.fingerprint()

    @classmethod
    @abc.abstractmethod
    def open(cls, data_dir: Path, child: Any, reward_metric: str = "") -> Self:
        """Makes the task for a search or, without a `reward_metric`, for a comparison."""

    @abc.abstractmethod
    def data_request(self, settings: Any) -> Hashable:
        """Gives those of a child's settings that shape its data."""

    @abc.abstractmethod
    def load_data(self, request: Any) -> Any:
        """Reads the data. A worker keeps it for as long as children make the same request."""

    @abc.abstractmethod
    def make_run(self, settings: Any, data: Any) -> "Run": ...

    @abc.abstractmethod
    def train_model(self, settings: Any, model_dir: Path, until_step: int = 0) -> Trained:
        """Trains in a folder, as the `train` command does."""

    @abc.abstractmethod
    def test_statistics(self, model_dir: Path) -> Mapping[str, np.ndarray]:
        """Gives, for each test metric, counts [examples, n] whose sums make its score."""

    @abc.abstractmethod
    def score_of(self, metric: str, sums: np.ndarray) -> np.ndarray:
        """Turns summed counts [..., n] into scores [...]."""

    @classmethod
    def create(cls, data_dir: str, child: Any, reward_metric: str) -> Self:
        if not data_dir:
            raise InputError("Missing --data_dir.")
        return cls.open(Path(data_dir).expanduser(), child, reward_metric)

    def metric_named(self, name: str, flag: str) -> Metric:
        return metric_among(self.test_metrics, name, flag)

    def settings(self) -> dict[str, Any]:
        planned = self.planner.values() if self.planner else {}
        return {**self.child.values(), **planned, "data_fingerprint": self._fingerprint}

    def default_settings(self) -> dict[str, Any]:
        groups = [*self.child.GROUPS, *self._more_groups]
        return {**defaults_of(groups), "train_minutes": 0.0, "auto_size": False}

    @property
    def changes_stock(self) -> bool:
        return bool(self._more_groups)

    @property
    def _more_groups(self) -> Sequence[type[Config]]:
        return self.planner.groups if self.planner else ()

    def stock_candidate(self, flag: str) -> Values:
        return {} if self.changes_stock else self.child.stock_for(flag)

    def footprint(self, candidate: Candidate) -> Footprint | None:
        return self.planner.footprint(candidate) if self.planner else None

    def final_model(self, candidate: Candidate) -> Hashable:
        return self.settings_for(candidate, seed=0)

    def worker_seconds(self, share: float) -> float:
        return self.planner.worker_seconds(share) if self.planner else 0.0

    def parse_setting(self, name: str, text: str) -> Value:
        self.check_names([name])
        field = fields_of([*self.child.GROUPS, *self._more_groups])[name]
        if field.metadata["choices"]:
            return text.lower()
        return parse_value(name, type(field.default), text)

    def check_names(self, names: Sequence[str]) -> None:
        self.child.check_searchable(names, list(fields_of(self._more_groups)))

    def check(self, candidate: Candidate) -> None:
        self.check_names(list(candidate))
        self.settings_for(candidate, seed=0)

    def settings_for(self, candidate: Values, seed: int, share: float = 1.0) -> RunSettings:
        self.check_names(list(candidate))
        if self.planner:
            settings = self.planner.settings_for(candidate, share)
        else:
            settings = self.child.from_values(self.child.values(), candidate)
            if share != 1:
                settings = settings.with_steps(share * settings.training.num_train_steps)
        return settings.from_values(settings.values(), {"random_seed": seed})

    def check_data(self) -> None:
        if self.folder.fingerprint() != self._fingerprint:
            raise InputError(
                f"A worker found other data in {self.folder.path} than the study began with."
            )

    def train(self, job: Job) -> Outcome:
        gc.collect()  # The last child's graphs hold reference cycles.
        inherited = self._parent_weights(job.parent, job.seed) if job.parent else {}
        run = self._run_of(job.candidate, job.seed, job.share)
        trainer = run.trainer
        trainer.inherit(inherited)
        at_hurdles: dict[int, Scores] = {}
        try:
            if cause := self._fit_past_hurdles(run, job, at_hurdles):
                scores = at_hurdles.get(trainer.step, {})
                outcome = Outcome(State.STOPPED, metrics=scores, cause=cause)
            else:
                scores = run.dev_scores([*metrics_of(self), *job.extra_metrics])
                outcome = Outcome(
                    State.COMPLETE,
                    metrics=scores,
                    attention=run.attention_map(),
                    samples=run.samples(),
                )
        except DivergedError as error:
            outcome = Outcome(State.DIVERGED, cause=str(error))
        return dataclasses.replace(
            outcome,
            steps=trainer.step,
            parameters=trainer.parameters,
            step_seconds=trainer.step_seconds,
            at_hurdles=at_hurdles,
        )

    def _fit_past_hurdles(self, run: "Run", job: Job, at_hurdles: dict[int, Scores]) -> str:
        """Fills `at_hurdles`, and gives the reason for stopping early if there is one."""
        from nmt_nas.training.fit import fit

        trainer = run.trainer
        if 0 < job.max_parameters < trainer.parameters:
            return f"Its {trainer.parameters:,} parameters are over --max_parameters."
        last_step = trainer.config.num_train_steps
        hurdles = {hurdle.step: hurdle for hurdle in job.hurdles if hurdle.step < last_step}
        timed_step = min(_TIMED_STEPS, last_step) if job.max_step_seconds else last_step
        for step in sorted({*hurdles, timed_step, last_step}):
            fit(run, until_step=step)
            if step == timed_step and 0 < job.max_step_seconds < trainer.step_seconds:
                return f"Its {trainer.step_seconds:.3g} s a step are over --max_step_seconds."
            if hurdle := hurdles.get(step):
                at_hurdles[step] = run.dev_scores(metrics_of(self))
                if not hurdle.lowest <= at_hurdles[step][hurdle.metric] <= hurdle.highest:
                    return f"It fell at the hurdle of step {step}."
        return ""

    def _run_of(self, candidate: Values, seed: int, share: float = 1.0) -> "Run":
        settings = self.settings_for(candidate, seed, share)
        request = self.data_request(settings)
        key = (self.name, self._fingerprint, request)
        if key not in _kept_data:
            self.check_data()
            _kept_data.clear()  # First, so that two corpora are never in memory.
            _kept_data[key] = self.load_data(request)
        return self.make_run(settings, _kept_data[key])

    def _parent_weights(self, parent: Parent, seed: int) -> Mapping[str, np.ndarray]:
        """Each worker trains the same parent, in the time that it would wait for one to do so."""
        from nmt_nas.training.fit import fit

        overrides = {**parent.candidate, "num_train_steps": parent.steps}
        key = (self.name, self._fingerprint, self.settings_for(overrides, seed))
        if key not in _kept_parent:
            run = self._run_of(overrides, seed)
            fit(run)
            _kept_parent.clear()
            _kept_parent[key] = run.trainer.weights()
        return _kept_parent[key]


# What a worker keeps between children, each of which arrives with a new task object.
_kept_data: dict[Hashable, Any] = {}
_kept_parent: dict[Hashable, Mapping[str, np.ndarray]] = {}
