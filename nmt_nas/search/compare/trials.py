"""A trial is one candidate, trained at full size with one seed, and then scored."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np

from nmt_nas.errors import DivergedError
from nmt_nas.files import read_arrays, replacing
from nmt_nas.scores import Scores
from nmt_nas.search.training_task import TrainingTask
from nmt_nas.spaces.candidate import Candidate


@dataclasses.dataclass(frozen=True)
class Trial:
    parameters: int = 0
    step_seconds: float = 0.0  # 0 if training had ended before a resume.
    dev: Scores = dataclasses.field(default_factory=dict)
    statistics: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)  # By metric.

    @property
    def diverged(self) -> bool:
        return not (self.dev or self.statistics)

    def write(self, path: Path) -> None:
        about = json.dumps([self.parameters, self.step_seconds, dict(self.dev)])
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, about=about, **self.statistics)

    @classmethod
    def read(cls, path: Path) -> Self:
        arrays = read_arrays(path)
        parameters, step_seconds, dev = json.loads(str(arrays.pop("about")))
        return cls(parameters, step_seconds, dev, arrays)


def run_dev_trial(task: TrainingTask, candidate: Candidate, seed: int, model_dir: Path) -> Trial:
    """Runs in a worker, and reads no test data. It goes on from any checkpoint in `model_dir`."""
    task.check_data()
    try:
        trained = task.train_model(task.settings_for(candidate, seed), model_dir)
    except DivergedError:
        return Trial()
    return Trial(trained.parameters, trained.step_seconds, trained.scores)


def run_trial(task: TrainingTask, candidate: Candidate, seed: int, model_dir: Path) -> Trial:
    """Does the same, and then scores the test set."""
    trial = run_dev_trial(task, candidate, seed, model_dir)
    if trial.diverged:
        return trial
    statistics = task.test_statistics(model_dir)
    with np.errstate(over="ignore"):
        scores = [task.score_of(metric, one.sum(axis=0)) for metric, one in statistics.items()]
    if not np.isfinite(scores).all():
        return Trial()
    return dataclasses.replace(trial, statistics=statistics)
