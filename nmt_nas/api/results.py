"""What `auto`, `prepare` and `evaluate` give back."""

import dataclasses
from pathlib import Path
from typing import Any


@dataclasses.dataclass(frozen=True)
class Built:
    model_dir: Path
    export_dir: Path
    report: Path
    bleu: float  # sacreBLEU's, on the test set.
    chrf: float
    parameters: int
    latency_ms: float  # Measured, for one sentence of about the median length, decoded greedily.
    minutes: float  # That it all took, over every resume.
    text: str  # The few sentences that the command prints.


@dataclasses.dataclass(frozen=True)
class Prepared:
    data_dir: Path
    summary: dict[str, Any]  # What the command prints: each split's size, and more.


@dataclasses.dataclass(frozen=True)
class Evaluation:
    bleu: float  # sacreBLEU's.
    bleu_signature: str
    chrf: float
    chrf_signature: str
    tokenized_bleu: float  # The tutorial's.
    sentences: int
    perplexity: float | None = None  # Of a model, on the first reference.
    bits_per_character: float | None = None
    against_baseline: dict[str, Any] | None = None  # sacreBLEU's paired test.

    def summary(self) -> dict[str, Any]:
        """Gives what the command prints."""
        fields = dataclasses.asdict(self).items()
        return {name: value for name, value in fields if value is not None}
