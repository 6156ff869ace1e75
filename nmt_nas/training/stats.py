"""The figures of a log line."""

import dataclasses
import statistics
from collections.abc import Sequence
from typing import Self

from nmt_nas.training.trainer import StepReport, perplexity


@dataclasses.dataclass(frozen=True)
class Stats:
    """They cover the steps since the last log line. Their names are TensorBoard's tags."""

    avg_step_time: float = 0.0
    speed: float = 0.0  # Thousands of words a second.
    train_ppl: float = 0.0
    avg_grad_norm: float = 0.0
    avg_sequence_count: float = 0.0

    @classmethod
    def of(cls, window: Sequence[StepReport]) -> Self:
        seconds = sum(report.seconds for report in window)
        total_loss = sum(report.total_loss for report in window)
        predictions = sum(report.predictions for report in window)
        return cls(
            avg_step_time=seconds / len(window),
            speed=sum(report.words for report in window) / seconds / 1000,
            train_ppl=perplexity(total_loss, predictions),
            avg_grad_norm=statistics.fmean(report.grad_norm for report in window),
            avg_sequence_count=statistics.fmean(report.sequences for report in window),
        )

    def text(self, step: int, rate: float) -> str:
        """Spells them as the tutorial does."""
        return (
            f"step {step} lr {rate:g} step-time {self.avg_step_time:.2f}s wps {self.speed:.2f}K "
            f"ppl {self.train_ppl:.2f} gN {self.avg_grad_norm:.2f}"
        )
