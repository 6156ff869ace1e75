"""A folder of trials: trains those that it lacks, and resumes only with the same settings."""

import abc
import contextlib
import dataclasses
import functools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nmt_nas.console import progress_bar
from nmt_nas.errors import InputError, RunError
from nmt_nas.folders import claim_folder
from nmt_nas.formats import Format
from nmt_nas.search import workers as work_queue
from nmt_nas.search.budgets import describe_budget
from nmt_nas.search.compare.rows import Entrant
from nmt_nas.search.compare.trials import Trial
from nmt_nas.search.config import WorkerConfig
from nmt_nas.search.task import Outcome
from nmt_nas.search.training_task import TrainingTask
from nmt_nas.settings import describe_changes
from nmt_nas.spaces.candidate import Candidate

_log = logging.getLogger(__name__)
SETTINGS_FILE = "compare.json"
FORMAT = Format()


class _Entry(NamedTuple):
    """One entrant on one seed."""

    entrant: Entrant
    seed: int

    def __str__(self) -> str:
        return f"{self.entrant.architecture}, seed {self.seed}"

    def trial_file(self, folder: Path) -> Path:
        return folder / "trials" / f"{self._stem}.npz"

    def model_dir(self, folder: Path) -> Path:
        return folder / "models" / self._stem

    @property
    def _stem(self) -> str:
        return f"{self.entrant.candidate.digest}-seed{self.seed}"


@dataclasses.dataclass(frozen=True)
class Retraining(abc.ABC):
    """Trains each entrant on each seed. Both may change between runs, and no model trains twice."""

    task: TrainingTask
    entrants: Sequence[Entrant]
    seeds: Sequence[int]

    @abc.abstractmethod
    def run_trial(self, candidate: Candidate, seed: int, model_dir: Path) -> Trial:
        """Runs in a worker."""

    def has_all_scores(self, trial: Trial) -> bool:
        """A trial that lacks one is scored again, from its model."""
        return True

    @contextlib.contextmanager
    def claim(self, folder: Path) -> Iterator[dict[str, Any]]:
        """Holds a folder, unless its trials have other settings. Gives those that it saves."""
        settings = {**self.task.settings(), "test_fingerprint": self.task.folder.test_fingerprint()}
        del settings["random_seed"]
        for entrant in self.entrants:
            self.task.check(entrant.candidate)
        with claim_folder(folder, SETTINGS_FILE):
            if any(folder.glob("trials/*.npz")) or any(folder.glob("models/*/*.index")):
                self._check_same(folder, settings)
            else:
                FORMAT.write(folder / SETTINGS_FILE, {"settings": settings})
            yield settings

    @contextlib.contextmanager
    def trained_in(self, folder: Path, config: WorkerConfig) -> Iterator[dict[str, Any]]:
        """Claims the folder, and first runs the trials that it lacks."""
        with self.claim(folder) as settings:
            (folder / "trials").mkdir(exist_ok=True)
            self._run_missing(folder.resolve(), config)
            yield settings

    def trials(self, folder: Path, entrant: Entrant) -> list[Trial]:
        return [Trial.read(_Entry(entrant, seed).trial_file(folder)) for seed in self.seeds]

    def _check_same(self, folder: Path, settings: dict[str, Any]) -> None:
        saved = FORMAT.read(folder / SETTINGS_FILE, "settings")["settings"]
        changes = describe_changes({**self.task.default_settings(), **saved}, settings)
        if not changes:
            return
        is_other_data = changes.keys() & {"data_fingerprint", "test_fingerprint"}
        what = "this data" if is_other_data else ", ".join(changes.values())
        raise InputError(
            f"{folder} holds a comparison that was not made with {what}. Choose a new --out_dir."
        )

    def _is_done(self, entry: _Entry, folder: Path) -> bool:
        if not entry.trial_file(folder).exists():
            return False
        trial = Trial.read(entry.trial_file(folder))
        return trial.diverged or self.has_all_scores(trial)

    def _run_missing(self, folder: Path, config: WorkerConfig) -> None:
        # Seed by seed, so that an unfinished comparison holds whole pairs.
        wanted = [_Entry(entrant, seed) for seed in self.seeds for entrant in self.entrants]
        missing = [entry for entry in wanted if not self._is_done(entry, folder)]
        if not missing:
            return
        budget = describe_budget(self.task.settings())
        _log.info("Training %d models, of %s each.", len(missing), budget)
        self.task.warn_of_data()
        done = len(wanted) - len(missing)
        work = []
        for entry in missing:
            arguments = (entry.entrant.candidate, entry.seed, entry.model_dir(folder))
            work.append((entry, functools.partial(self.run_trial, *arguments)))
        failures = []
        with (
            work_queue.start_workers(config) as workers,
            progress_bar("Models", len(wanted), done) as show,
        ):
            for entry, trial in work_queue.results_of(workers, work):
                if isinstance(trial, Outcome):
                    failures.append(f"{entry} failed: {trial.cause}")
                    continue
                trial.write(entry.trial_file(folder))
                done += 1
                show(done, "")
                _log.info("[%d/%d] %s: %s", done, len(wanted), entry, _summary(trial))
        if failures:
            raise RunError(f"{failures[0]}\nThe same command goes on from the finished models.")


def saved_settings(folder: Path) -> dict[str, Any]:
    """Gives those of the comparison there, if any."""
    path = folder / SETTINGS_FILE
    return dict(FORMAT.read(path, "settings")["settings"]) if path.exists() else {}


def _summary(trial: Trial) -> str:
    if trial.diverged:
        return "diverged"
    return "dev " + ", ".join(f"{name} {score:.2f}" for name, score in trial.dev.items())
