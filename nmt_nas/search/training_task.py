"""A task whose children are runs of the one training loop."""

import abc
import dataclasses
import gc
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any, Protocol

from nmt_nas.errors import DivergedError, InputError
from nmt_nas.search.task import Candidate, Outcome, Task
from nmt_nas.training.settings import RunSettings

if TYPE_CHECKING:
    from pathlib import Path

    from nmt_nas.training.trainer import Trainer


class Run(Protocol):
    trainer: "Trainer"

    def batches_from(self, step: int) -> Iterable[Any]: ...

    def dev_scores(self, names: Collection[str]) -> dict[str, float]: ...


class Folder(Protocol):
    @property
    def path(self) -> "Path": ...

    def fingerprint(self) -> str: ...


class TrainingTask(Task):
    def __init__(self, folder: Folder, child: RunSettings) -> None:
        self.folder, self.child, self._fingerprint = folder, child, folder.fingerprint()

    @abc.abstractmethod
    def load_data(self) -> Any:
        """What all children train on. A worker calls it once."""

    @abc.abstractmethod
    def make_run(self, settings: Any, data: Any) -> Run:
        """Import TensorFlow in here: only workers need it."""

    def settings(self) -> dict[str, Any]:
        return {**self.child.values(), "data_fingerprint": self._fingerprint}

    def train(self, candidate: Candidate, seed: int) -> Outcome:
        gc.collect()  # The last child's graphs hold reference cycles.
        settings = self.child.from_values(self.child.values(), candidate, {"random_seed": seed})
        run = self.make_run(settings, self._data())
        outcome = Outcome("complete", settings.training.num_train_steps, run.trainer.parameters)
        try:
            for _ in run.trainer.run(run.batches_from):
                pass
        except DivergedError as error:
            return dataclasses.replace(
                outcome, state="diverged", steps=run.trainer.step, cause=str(error)
            )
        return dataclasses.replace(outcome, metrics=run.dev_scores(self.metrics))

    def _data(self) -> Any:
        key = (self.name, self.child, self._fingerprint)
        if key not in _loaded:
            if self.folder.fingerprint() != self._fingerprint:
                raise InputError(
                    f"A worker found other data in {self.folder.path} than the study began with."
                )
            _loaded.clear()
            _loaded[key] = self.load_data()
        return _loaded[key]


_loaded: dict[object, Any] = {}  # This worker's data. Each child arrives with a new task object.
