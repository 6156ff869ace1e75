"""A task whose children are runs of the one training loop."""

import abc
import dataclasses
import gc
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from nmt_nas.errors import DivergedError, InputError
from nmt_nas.search.task import AttentionMap, Candidate, Job, Outcome, Parent, Scores, Task
from nmt_nas.training.settings import RunSettings

if TYPE_CHECKING:
    from nmt_nas.training.session import Trained
    from nmt_nas.training.trainer import Trainer

_TIMED_STEPS = 10  # After which a child's speed is judged.


class ChildRun(Protocol):
    trainer: "Trainer"

    def batches_from(self, step: int) -> Iterable[Any]: ...

    def dev_scores(self, names: Collection[str]) -> dict[str, float]: ...

    def attention_map(self) -> AttentionMap | None: ...


class Folder(Protocol):
    @property
    def path(self) -> Path: ...

    def fingerprint(self) -> str: ...

    def test_fingerprint(self) -> str: ...


class TrainingTask(Task):
    """Import TensorFlow inside methods: only workers need it."""

    folder: Folder
    test_metrics: Sequence[str]

    def __init__(self, folder: Folder, child: RunSettings) -> None:
        self.folder, self.child, self._fingerprint = folder, child, folder.fingerprint()
        self.steps = child.training.num_train_steps

    @classmethod
    @abc.abstractmethod
    def open(cls, data_dir: Path, child: Any, reward_metric: str = "") -> Self:
        """Without a `reward_metric`, for a comparison and not a search."""

    @abc.abstractmethod
    def load_data(self) -> Any:
        """What all children train on. A worker calls it once."""

    @abc.abstractmethod
    def make_run(self, settings: Any, data: Any) -> ChildRun: ...

    @abc.abstractmethod
    def train_model(self, settings: Any, model_dir: Path) -> "Trained":
        """As the `train` command does."""

    @abc.abstractmethod
    def test_statistics(self, model_dir: Path) -> Mapping[str, np.ndarray]:
        """For each test metric, counts [examples, n] whose sums give its score."""

    @abc.abstractmethod
    def score_of(self, metric: str, sums: np.ndarray) -> np.ndarray:
        """From [..., n] to [...]."""

    @classmethod
    def create(cls, data_dir: str, child: Any, reward_metric: str) -> Self:
        if not data_dir:
            raise InputError("Missing --data_dir.")
        return cls.open(Path(data_dir).expanduser(), child, reward_metric)

    def settings(self) -> dict[str, Any]:
        return {**self.child.values(), "data_fingerprint": self._fingerprint}

    def settings_for(self, candidate: Candidate, seed: int) -> RunSettings:
        return self.child.from_values(self.child.values(), candidate, {"random_seed": seed})

    def check_data(self) -> None:
        if self.folder.fingerprint() != self._fingerprint:
            raise InputError(
                f"A worker found other data in {self.folder.path} than the study began with."
            )

    def train(self, job: Job) -> Outcome:
        gc.collect()  # The last child's graphs hold reference cycles.
        inherited = self._parent_weights(job.parent, job.seed) if job.parent else {}
        run = self.make_run(self.settings_for(job.candidate, job.seed), self._data())
        trainer, at_hurdles, attention = run.trainer, dict[int, Scores](), None
        trainer.inherit(inherited)
        try:
            cause = self._run_past_hurdles(run, job, at_hurdles)
            state, metrics = "stopped", at_hurdles.get(trainer.step, {})
        except DivergedError as error:
            state, metrics, cause = "diverged", {}, str(error)
        if not cause:
            state, metrics = "complete", run.dev_scores(self.metrics)
            attention = run.attention_map()
        return Outcome(
            state,
            trainer.step,
            trainer.parameters,
            metrics,
            cause=cause,
            step_seconds=trainer.step_seconds,
            at_hurdles=at_hurdles,
            attention=attention,
        )

    def _run_past_hurdles(self, run: ChildRun, job: Job, at_hurdles: dict[int, Scores]) -> str:
        """Gives the reason for stopping early, if there is one. A pause changes no later step."""
        trainer, hurdles = run.trainer, {hurdle.step: hurdle for hurdle in job.hurdles}
        if 0 < job.max_parameters < trainer.parameters:
            return f"Its {trainer.parameters:,} parameters are over --max_parameters."
        for report in trainer.run(run.batches_from):
            is_timed = report.step == min(_TIMED_STEPS, self.steps)
            if is_timed and 0 < job.max_step_seconds < trainer.step_seconds:
                return f"Its {trainer.step_seconds:.3g} s a step are over --max_step_seconds."
            if hurdle := hurdles.get(report.step):
                at_hurdles[hurdle.step] = run.dev_scores(self.metrics)
                if not hurdle.lowest <= at_hurdles[hurdle.step][hurdle.metric] <= hurdle.highest:
                    return f"It fell at the hurdle of step {hurdle.step}."
        return ""

    def _data(self) -> Any:
        key = (self.name, self.child, self._fingerprint)
        if _worker.key != key:
            self.check_data()
            _worker.key, _worker.data, _worker.parents = None, None, {}
            _worker.key, _worker.data = key, self.load_data()
        return _worker.data

    def _parent_weights(self, parent: Parent, seed: int) -> Mapping[str, np.ndarray]:
        """Each worker trains the same parent, in the time that it would wait for one to do so."""
        data, key = self._data(), repr((parent, seed))
        if key not in _worker.parents:
            longer = {**parent.candidate, "num_train_steps": parent.steps}
            run = self.make_run(self.settings_for(longer, seed), data)
            for _ in run.trainer.run(run.batches_from):
                pass
            _worker.parents = {key: run.trainer.weights()}
        return _worker.parents[key]


@dataclasses.dataclass
class _Kept:
    """What a worker keeps between children, each of which arrives with a new task object."""

    key: object = None
    data: Any = None
    parents: dict[str, Mapping[str, np.ndarray]] = dataclasses.field(default_factory=dict)


_worker = _Kept()
