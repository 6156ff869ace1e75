"""A session keeps a run in a folder: its checkpoints, TensorBoard's events and its log lines."""

import abc
import contextlib
import dataclasses
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from nmt_nas.console import progress_bar
from nmt_nas.errors import DivergedError, InputError
from nmt_nas.folders import claim_folder
from nmt_nas.training import checkpoints
from nmt_nas.training.config import BEST_FOLDER, TrainingConfig
from nmt_nas.training.early_stopping import EarlyStopping
from nmt_nas.training.run import Run
from nmt_nas.training.stats import Stats
from nmt_nas.training.trainer import StepReport

_log = logging.getLogger(__name__)
_DIVERGED_PERPLEXITY = 1e20


class Session(abc.ABC):
    """`fit` calls the methods of the first group below, in their order.

    Subclasses fill in the second group: when to save and evaluate, and what to print.
    """

    def __init__(self, run: Run, folder: Path, marker: str | None, saved: Sequence[Path]) -> None:
        """Makes a session, which does not touch the folder yet.

        Args:
          run: what is kept.
          folder: where.
          marker: a file that the folder must have unless it is empty. None takes any folder.
          saved: the folder's checkpoints, as they were when the run was checked against it.
        """
        self.run = run
        self.trainer = run.trainer
        self.folder = folder
        self.early_stopping = EarlyStopping(self.config)
        self.stats = Stats()
        self._marker = marker
        self._saved = list(saved)
        self._saved_step: int | None = None
        self._window: list[StepReport] = []  # The steps since the last log line.

    @property
    def config(self) -> TrainingConfig:
        return self.trainer.config

    # What `fit` calls.

    @contextlib.contextmanager
    def holding_folder(self) -> Iterator[None]:
        with claim_folder(self.folder, self._marker):
            if checkpoints.list_checkpoints(self.folder) != self._saved:
                raise InputError(f"Another run has just used {self.folder}. Try again.")
            yield
            self._saved = checkpoints.list_checkpoints(self.folder)

    def load(self) -> None:
        """Takes up the newest checkpoint that is whole, or else starts the run."""
        if not self._saved:
            self.start()
            return
        ((prefix, tensors),) = checkpoints.newest_whole(self._saved, 1, self.read_checkpoint)
        self.trainer.restore(tensors, prefix)
        self.early_stopping.restore(tensors)
        self._saved_step = self.trainer.step

    @contextlib.contextmanager
    def recording(self, until_step: int) -> Iterator[None]:
        self._until_step = until_step
        # First, so that the folder is never left with TensorBoard's files and no marker.
        self.write_files()
        writer = tf.summary.create_file_writer(str(self.folder / "train_log"))
        bar = progress_bar("Training", self.stopping_step, self.trainer.step)
        with writer.as_default(), bar as show:
            self._show = show
            self.begin()
            yield
        writer.close()

    def record(self, report: StepReport) -> None:
        self._window.append(report)
        self._show(report.step, f"loss {report.loss:.2f}", self.stopping_step)
        self.write_scalars(
            {
                "lr": report.learning_rate,
                "train_loss": report.loss,
                "grad_norm": report.grad_norm,
                "clipped_gradient": min(report.grad_norm, self.config.max_gradient_norm),
            }
        )
        if report.step % self.config.steps_per_stats == 0:
            self._close_window()
            self.report_stats()
        self.after_step(report.step)

    @property
    def should_stop(self) -> bool:
        return self.early_stopping.should_stop

    def pause(self) -> None:
        self._close_window()
        self.save(is_pause=True)
        _log.info("Paused at step %d of %d.", self.trainer.step, self.config.num_train_steps)

    def finish(self) -> None:
        self._close_window()
        if self.should_stop:
            _log.info(
                "Stopped early: no better dev %s in %d evaluations.",
                self.early_stopping.metric.name,
                self.early_stopping.patience,
            )
        self.end()

    def what_is_kept(self) -> str:
        if self._saved_step is None:
            return "No checkpoint had been saved."
        return f"The checkpoint of step {self._saved_step} is kept, and a new run goes on from it."

    # What subclasses decide.

    def start(self) -> None:  # noqa: B027
        """Gives a run that has no checkpoint its first weights, if they are not the drawn ones."""

    def read_checkpoint(self, prefix: Path) -> checkpoints.Tensors:
        return checkpoints.read(prefix)

    @abc.abstractmethod
    def write_files(self) -> None:
        """Writes all that the folder needs beside its checkpoints."""

    @abc.abstractmethod
    def begin(self) -> None:
        """Runs before the first step."""

    @abc.abstractmethod
    def report_stats(self) -> None: ...

    @abc.abstractmethod
    def after_step(self, step: int) -> None: ...

    @abc.abstractmethod
    def end(self) -> None:
        """Runs after the last step, or after early stopping."""

    # What subclasses use.

    @property
    def stopping_step(self) -> int:
        return self.trainer.stopping_step(self._until_step)

    def stats_text(self, step: int) -> str:
        return self.stats.text(step, self.config.rate_at(max(0, self.trainer.step - 1)))

    def write_scalars(self, values: Mapping[str, float]) -> None:
        for tag, value in values.items():
            tf.summary.scalar(tag, np.float64(value), self.trainer.step)

    def state(self) -> checkpoints.Tensors:
        tensors = checkpoints.values_of(self.trainer.named_state())
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise DivergedError(self.trainer.step, "a weight is not a finite number")
        return {**tensors, **self.early_stopping.state()}

    def save(self, is_pause: bool = False) -> None:
        """Saves a checkpoint, unless this step has one."""
        step = self.trainer.step
        if step != self._saved_step:
            checkpoints.save(self.folder, step, self.state(), self.config.num_keep_ckpts, is_pause)
            self._saved_step = step

    def judge(self, score: float) -> None:
        """Counts one evaluation towards early stopping, and keeps the best weights. Save after."""
        if self.early_stopping.improves(score):
            checkpoints.save(self.folder / BEST_FOLDER, self.trainer.step, self.state(), keep=1)

    def _close_window(self) -> None:
        if not self._window:
            return
        self.stats = Stats.of(self._window)
        self._window = []
        self.write_scalars(dataclasses.asdict(self.stats))
        if self.stats.train_ppl > _DIVERGED_PERPLEXITY:
            raise DivergedError(self.trainer.step, f"the perplexity is {self.stats.train_ppl:g}")
