"""The session of every binary's `train` command."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path

from nmt_nas.errors import InputError
from nmt_nas.scores import Scores
from nmt_nas.training import checkpoints
from nmt_nas.training.config import BEST_FOLDER
from nmt_nas.training.result import Trained
from nmt_nas.training.run import Run
from nmt_nas.training.session import Session
from nmt_nas.training.settings import RunSettings

_log = logging.getLogger(__name__)


def check_same_data(folder: Path, saved: str, found: str, hint: str = "") -> None:
    """Compares two fingerprints."""
    if saved != found:
        raise InputError(f"{folder} was trained on other data. Choose a new --out_dir{hint}.")


class PlainSession(Session):
    """Scores the dev set and saves, every `steps_per_checkpoint` steps and at the end."""

    def __init__(
        self,
        run: Run,
        settings: RunSettings,
        folder: Path,
        marker: str,
        saved: Sequence[Path],
        metrics: Sequence[str],
    ) -> None:
        super().__init__(run, folder, marker, saved)
        self.settings = settings
        self.metrics = metrics
        self.scores: Scores = {}  # After `fit`, those of the weights that decoding will use.
        self._scored_step: int | None = None

    def begin(self) -> None:
        _log.info("Settings, apart from defaults: %s", " ".join(self.settings.as_flags()))
        if self.trainer.step:
            _log.info("Resuming from step %d.", self.trainer.step)
        self._seconds_scoring = 0.0  # Of the latest evaluation.

    def report_stats(self) -> None:
        step = self.trainer.step
        done = step / self.config.num_train_steps
        _log.info(
            "%s | %.0f%%, %s left",
            self.stats_text(step),
            100 * done,
            _duration(self._seconds_left()),
        )

    def after_step(self, step: int) -> None:
        if step % self.config.steps_per_checkpoint == 0 or step == self.config.num_train_steps:
            self.evaluate()
            self.save()
            _log.info("step %d saved; dev %s", step, describe_scores(self.scores))

    def evaluate(self) -> None:
        """Scores the dev set, and counts that towards early stopping."""
        started = time.monotonic()
        self._score()
        self._seconds_scoring = time.monotonic() - started
        self.write_scalars({f"dev_{name}": score for name, score in self.scores.items()})
        if self.early_stopping.patience:
            self.judge(self.scores[self.early_stopping.metric.name])

    def pause(self) -> None:
        super().pause()
        self._score()

    def end(self) -> None:
        best = checkpoints.list_checkpoints(self.folder / BEST_FOLDER)
        if self.early_stopping.patience and best:
            self.trainer.restore(checkpoints.read(best[-1]), best[-1])
        self._score()

    def result(self) -> Trained:
        trainer = self.trainer
        return Trained(
            self.folder, trainer.step, trainer.parameters, self.scores, trainer.step_seconds
        )

    def _score(self) -> None:
        if self._scored_step != self.trainer.step:
            self.scores = self.run.dev_scores(self.metrics)
            self._scored_step = self.trainer.step

    def _seconds_left(self) -> float:
        steps_left = self.stopping_step - self.trainer.step
        evaluations_left = 1 + steps_left // self.config.steps_per_checkpoint
        return steps_left * self.trainer.step_seconds + evaluations_left * self._seconds_scoring


def describe_scores(scores: Scores) -> str:
    return ", ".join(f"{name} {score:.2f}" for name, score in scores.items())


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
