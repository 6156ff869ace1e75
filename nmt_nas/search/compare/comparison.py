"""A comparison's folder: runs the trials that it lacks, and writes the table."""

import collections
import dataclasses
import functools
import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

from nmt_nas.console import progress_bar
from nmt_nas.errors import InputError, RunError
from nmt_nas.files import read_json, write_json
from nmt_nas.folders import claim_folder
from nmt_nas.search import workers as work_queue
from nmt_nas.search.compare.rows import Entrant, Row, make_rows
from nmt_nas.search.compare.table import write_tables
from nmt_nas.search.compare.trials import Trial, run_trial
from nmt_nas.search.config import WorkerConfig
from nmt_nas.search.task import Outcome
from nmt_nas.search.training_task import TrainingTask
from nmt_nas.settings import describe_changes

_log = logging.getLogger(__name__)
SETTINGS_FILE, STUDY_SUBFOLDER = "compare.json", "compare"
FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Comparison:
    task: TrainingTask
    entrants: Sequence[Entrant]  # The others are compared with the first.
    seeds: Sequence[int]

    def run(self, folder: Path, config: WorkerConfig) -> list[Row]:
        """Runs or resumes. Entrants and seeds may change, and no trial is ever made twice."""
        settings = {**self.task.settings(), "test_fingerprint": self.task.folder.test_fingerprint()}
        del settings["random_seed"]
        for entrant in self.entrants:
            self.task.settings_for(entrant.candidate, self.seeds[0])
        with claim_folder(folder, SETTINGS_FILE):
            if any(folder.glob("trials/*.npz")) or any(folder.glob("models/*/*.index")):
                saved = read_json(folder / SETTINGS_FILE, FORMAT_VERSION, "settings")["settings"]
                _check_same(folder, describe_changes(saved, settings))
            else:
                write_json(folder / SETTINGS_FILE, FORMAT_VERSION, {"settings": settings})
            (folder / "trials").mkdir(exist_ok=True)
            self._run_missing(folder.resolve(), config)
            trials = [self.trials(folder, entrant) for entrant in range(len(self.entrants))]
            rows = make_rows(self.task, self.entrants, trials)
            content = {"seeds": list(self.seeds), "rows": list(map(dataclasses.asdict, rows))}
            write_json(folder / SETTINGS_FILE, FORMAT_VERSION, {"settings": settings, **content})
            write_tables(folder, rows)
        return rows

    def trials(self, folder: Path, entrant: int) -> list[Trial]:
        return [Trial.read(_trial_file(folder, self._name(entrant, seed))) for seed in self.seeds]

    def _name(self, entrant: int, seed: int) -> str:
        candidate = repr(sorted(self.entrants[entrant].candidate.items()))
        return f"{hashlib.sha256(candidate.encode()).hexdigest()[:12]}-seed{seed}"

    def _run_missing(self, folder: Path, config: WorkerConfig) -> None:
        # Seed by seed, so that an unfinished comparison holds whole pairs.
        wanted = [(entrant, seed) for seed in self.seeds for entrant in range(len(self.entrants))]
        queue = collections.deque(
            pair for pair in wanted if not _trial_file(folder, self._name(*pair)).exists()
        )
        done, causes = len(wanted) - len(queue), list[str]()
        if not queue:
            return
        _log.info("Training %d models, of %d steps each.", len(queue), self.task.steps)
        with (
            work_queue.start_workers(config) as workers,
            progress_bar("Models", len(wanted), done) as show,
        ):
            while workers.busy or (queue and not causes):
                while queue and not causes and workers.busy < workers.capacity():
                    entrant, seed = pair = queue.popleft()
                    arguments = (self.entrants[entrant].candidate, seed)
                    model_dir = folder / "models" / self._name(*pair)
                    workers.submit(
                        pair, functools.partial(run_trial, self.task, *arguments, model_dir)
                    )
                if result := workers.next_result(timeout=1):
                    (entrant, seed), trial = result
                    name = f"{self.entrants[entrant].architecture}, seed {seed}"
                    if isinstance(trial, Outcome):
                        causes.append(f"{name} failed: {trial.cause}")
                        continue
                    trial.write(_trial_file(folder, self._name(entrant, seed)))
                    show(done := done + 1, "")
                    scores = ", ".join(f"{key} {value:.2f}" for key, value in trial.dev.items())
                    outcome = "diverged" if trial.diverged else f"dev {scores}"
                    _log.info("[%d/%d] %s: %s", done, len(wanted), name, outcome)
        if causes:
            raise RunError(f"{causes[0]}\nThe same command goes on from the finished models.")


def read_rows(folder: Path) -> list[Row]:
    """Of the last table that was made there, if any."""
    path = folder / SETTINGS_FILE
    rows = read_json(path, FORMAT_VERSION).get("rows", []) if path.exists() else []
    return [Row(**row) for row in rows]


def _trial_file(folder: Path, name: str) -> Path:
    return folder / "trials" / f"{name}.npz"


def _check_same(folder: Path, changes: dict[str, str]) -> None:
    if changes:
        is_data = changes.keys() & {"data_fingerprint", "test_fingerprint"}
        raise InputError(
            f"{folder} holds a comparison that was not made with "
            f"{'this data' if is_data else ', '.join(changes.values())}. Choose a new --out_dir."
        )
