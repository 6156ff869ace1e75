"""A full training run: the loop with checkpoints, dev scores, TensorBoard and a progress bar."""

import logging
import statistics
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from nmt_nas.console import progress_bar
from nmt_nas.training import checkpoints
from nmt_nas.training.trainer import StepReport, Trainer, perplexity

_log = logging.getLogger(__name__)


def train_in_folder(
    trainer: Trainer,
    batches_from: Callable[[int], Iterable[Any]],
    evaluate: Callable[[], Mapping[str, float]],
    folder: Path,
) -> Mapping[str, float]:
    """Trains from the folder's newest checkpoint, if any, and returns the last dev scores."""
    config = trainer.config
    for newest in checkpoints.list_checkpoints(folder)[-1:]:
        checkpoints.assign(trainer.named_state(), checkpoints.read(newest), newest)
        _log.info("Resuming from step %d.", trainer.step)
    writer = tf.summary.create_file_writer(str(folder / "train_log"))
    window: list[StepReport] = []
    scores: Mapping[str, float] = {}
    with (
        writer.as_default(),
        progress_bar("Training", config.num_train_steps, trainer.step) as show,
    ):
        for report in trainer.run(batches_from):
            is_last = report.step == config.num_train_steps
            window.append(report)
            show(report.step, f"loss {report.loss:.2f}")
            step_values = {"lr": report.learning_rate, "train_loss": report.loss}
            _write_scalars({**step_values, "grad_norm": report.grad_norm}, report.step)
            if report.step % config.steps_per_stats == 0 or is_last:
                _report_window(window)
                window.clear()
            if report.step % config.steps_per_checkpoint == 0 or is_last:
                checkpoints.save(folder, report.step, trainer.named_state(), config.num_keep_ckpts)
                scores = evaluate()
                _write_scalars(
                    {f"dev_{name}": value for name, value in scores.items()}, report.step
                )
                summary = ", ".join(f"{name} {value:.2f}" for name, value in scores.items())
                _log.info("step %d saved; dev %s", report.step, summary)
    writer.close()
    return scores or evaluate()


def _report_window(window: list[StepReport]) -> None:
    last, seconds = window[-1], sum(report.seconds for report in window)
    stats = {
        "avg_step_time": seconds / len(window),
        "speed": sum(report.words for report in window) / seconds / 1000,
        "train_ppl": perplexity(
            sum(r.total_loss for r in window), sum(r.predictions for r in window)
        ),
        "avg_grad_norm": statistics.fmean(report.grad_norm for report in window),
    }
    _write_scalars(stats, last.step)
    _log.info(
        "step %d lr %g step-time %.2fs wps %.2fK ppl %.2f gN %.2f",
        last.step,
        last.learning_rate,
        *stats.values(),
    )


def _write_scalars(values: Mapping[str, float], step: int) -> None:
    for tag, value in values.items():
        tf.summary.scalar(tag, value, step)
