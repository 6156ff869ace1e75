"""A full training run: the loop with checkpoints, dev scores, TensorBoard and a progress bar."""

import abc
import contextlib
import dataclasses
import logging
import re
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import tensorflow as tf

from nmt_nas.console import progress_bar
from nmt_nas.errors import DivergedError, InputError, RunError
from nmt_nas.folders import claim_folder
from nmt_nas.training import checkpoints
from nmt_nas.training.config import BEST_FOLDER
from nmt_nas.training.devices import Devices
from nmt_nas.training.early_stopping import EarlyStopping
from nmt_nas.training.trainer import StepReport, Trainer, perplexity

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Stats:
    """Over the steps since the last log line. The names are TensorBoard's tags."""

    avg_step_time: float = 0.0
    speed: float = 0.0  # Thousands of words a second.
    train_ppl: float = 0.0
    avg_grad_norm: float = 0.0
    avg_sequence_count: float = 0.0

    @classmethod
    def of(cls, window: Sequence[StepReport]) -> Self:
        seconds = sum(report.seconds for report in window)
        return cls(
            seconds / len(window),
            sum(report.words for report in window) / seconds / 1000,
            perplexity(sum(r.total_loss for r in window), sum(r.predictions for r in window)),
            statistics.fmean(report.grad_norm for report in window),
            statistics.fmean(report.sequences for report in window),
        )


@dataclasses.dataclass(frozen=True)
class Trained:
    steps: int
    parameters: int
    scores: Mapping[str, float]
    step_seconds: float

    def summary(self, split: str = "dev") -> dict[str, float]:
        scores = {f"{split}_{name}": value for name, value in self.scores.items()}
        return {"steps": self.steps, "parameters": self.parameters, **scores}


def claim(
    folder: Path, marker: str | None, devices: Devices
) -> contextlib.AbstractContextManager[None]:
    """Holds a model's folder for the one machine that writes to it."""
    return claim_folder(folder, marker) if devices.is_chief else contextlib.nullcontext()


def check_same_data(folder: Path, saved: str, found: str, hint: str = "") -> None:
    if saved != found:
        raise InputError(f"{folder} was trained on other data. Choose a new --out_dir{hint}.")


class Session(abc.ABC):
    """Subclasses say when to save and evaluate, and what to print. Only the chief does either."""

    def __init__(self, trainer: Trainer, folder: Path) -> None:
        self.trainer, self.folder, self.config = trainer, folder, trainer.config
        self.early_stopping = EarlyStopping(self.config)
        self.stats = Stats()
        self._saved_step: int | None = None

    def begin(self) -> None:
        """Runs before the first step."""
        if self.trainer.step:
            _log.info("Resuming from step %d.", self.trainer.step)

    @abc.abstractmethod
    def report_stats(self) -> None: ...

    @abc.abstractmethod
    def after_step(self, step: int) -> None: ...

    @abc.abstractmethod
    def end(self) -> None: ...

    def resume(
        self, saved: Sequence[Path], reader: Callable[[Path], checkpoints.Tensors] | None = None
    ) -> None:
        """From the newest of `saved` that is whole."""
        ((prefix, tensors),) = checkpoints.newest_whole(saved, 1, reader)
        self.trainer.restore(tensors, prefix)
        if prefix.parent == self.folder:
            self.early_stopping.restore(tensors)
            self._saved_step = self.trainer.step

    def run(self, batches_from: Callable[[int], Iterable[Any]]) -> None:
        trainer, devices = self.trainer, self.trainer.devices
        reports = () if self.early_stopping.should_stop else trainer.run(batches_from)
        if devices.is_chief:
            try:
                self._lead(reports)
            # The second is TensorFlow's name for a file past the size that is allowed.
            except (tf.errors.ResourceExhaustedError, tf.errors.OutOfRangeError) as error:
                cause = re.sub(r"{{.*?}} *", "", error.message.splitlines()[0])  # Op names.
                raise RunError(
                    f"Out of disk space or memory: {cause}\nMake room or use smaller batches. "
                    f"{self._what_is_kept()}"
                ) from None
            except DivergedError as error:
                error.outlook = self._what_is_kept()
                raise
        else:
            for _ in reports:
                if devices.from_chief(False):
                    break
        devices.from_chief(False)  # A machine that left before the chief would abort it.

    def _what_is_kept(self) -> str:
        if self._saved_step is None:
            return "No checkpoint had been saved."
        return f"The checkpoint of step {self._saved_step} is kept, and a new run goes on from it."

    def _lead(self, reports: Iterable[StepReport]) -> None:
        config, trainer = self.config, self.trainer
        writer = tf.summary.create_file_writer(str(self.folder / "train_log"))
        window: list[StepReport] = []
        with (
            writer.as_default(),
            progress_bar("Training", config.num_train_steps, trainer.step) as show,
        ):
            self.begin()
            for report in reports:
                window.append(report)
                show(report.step, f"loss {report.loss:.2f}")
                scalars = {"lr": report.learning_rate, "train_loss": report.loss}
                scalars["grad_norm"] = report.grad_norm
                scalars["clipped_gradient"] = min(report.grad_norm, config.max_gradient_norm)
                self.write_scalars(scalars)
                if report.step % config.steps_per_stats == 0:
                    self._close_window(window)
                    self.report_stats()
                self.after_step(report.step)
                if trainer.devices.from_chief(self.early_stopping.should_stop):
                    break
            if window:
                self._close_window(window)
            if self.early_stopping.should_stop:
                stopping = self.early_stopping
                _log.info(
                    "Stopped early: no better dev %s in %d evaluations.",
                    stopping.metric,
                    stopping.patience,
                )
            self.end()
        writer.close()

    def _close_window(self, window: list[StepReport]) -> None:
        self.stats = Stats.of(window)
        window.clear()
        self.write_scalars(dataclasses.asdict(self.stats))
        if self.stats.train_ppl > 1e20:
            raise DivergedError(self.trainer.step, f"the perplexity is {self.stats.train_ppl:g}")

    def stats_text(self, step: int) -> str:
        """As the tutorial writes it."""
        stats, rate = self.stats, self.config.rate_at(max(0, self.trainer.step - 1))
        return (
            f"step {step} lr {rate:g} step-time {stats.avg_step_time:.2f}s wps {stats.speed:.2f}K "
            f"ppl {stats.train_ppl:.2f} gN {stats.avg_grad_norm:.2f}"
        )

    def write_scalars(self, values: Mapping[str, float]) -> None:
        for tag, value in values.items():
            tf.summary.scalar(tag, np.float64(value), self.trainer.step)

    def state(self) -> checkpoints.Tensors:
        tensors = checkpoints.values_of(self.trainer.named_state())
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise DivergedError(self.trainer.step, "a weight is not a finite number")
        return {**tensors, **self.early_stopping.state()}

    def save(self) -> None:
        """Does nothing if this step has been saved."""
        step = self.trainer.step
        if step != self._saved_step:
            checkpoints.save(self.folder, step, self.state(), self.config.num_keep_ckpts)
            self._saved_step = step

    def judge(self, score: Callable[[str], float]) -> None:
        """With early stopping, counts one dev evaluation and keeps the best weights. Save after."""
        if self.early_stopping.patience and self.early_stopping.improves(
            score(self.early_stopping.metric)
        ):
            checkpoints.save(self.folder / BEST_FOLDER, self.trainer.step, self.state(), keep=1)


class PlainSession(Session):
    """Scores the dev set and saves, every `steps_per_checkpoint` steps and at the end."""

    def __init__(
        self, trainer: Trainer, folder: Path, evaluate: Callable[[], Mapping[str, float]]
    ) -> None:
        super().__init__(trainer, folder)
        self._evaluate = evaluate
        self.scores: Mapping[str, float] = {}

    def report_stats(self) -> None:
        _log.info("%s", self.stats_text(self.trainer.step))

    def after_step(self, step: int) -> None:
        if step % self.config.steps_per_checkpoint == 0 or step == self.config.num_train_steps:
            self.scores = self._evaluate()
            self.write_scalars({f"dev_{name}": value for name, value in self.scores.items()})
            self.judge(self.scores.__getitem__)
            self.save()
            summary = ", ".join(f"{name} {value:.2f}" for name, value in self.scores.items())
            _log.info("step %d saved; dev %s", step, summary)

    def end(self) -> None:
        """Leaves `scores` as those of the weights that decoding will use."""
        best = checkpoints.list_checkpoints(self.folder / BEST_FOLDER)
        if self.early_stopping.patience and best:
            self.trainer.restore(checkpoints.read(best[-1]), best[-1])
            self.scores = {}
        self.scores = self.scores or self._evaluate()

    def result(self) -> Trained:
        trainer = self.trainer
        return Trained(trainer.step, trainer.parameters, self.scores, trainer.step_seconds)
