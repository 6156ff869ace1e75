"""What training gives back. Imports no TensorFlow."""

import dataclasses
from pathlib import Path

from nmt_nas.scores import Scores


@dataclasses.dataclass(frozen=True)
class Trained:
    model_dir: Path
    steps: int  # Of the weights that decoding will use.
    parameters: int
    scores: Scores  # Of those weights.
    step_seconds: float  # The median; 0 if there was no step left to make.
    split: str = "dev"  # What was scored.
    parent_scores: Scores = dataclasses.field(default_factory=dict)  # Before any fine-tuning.

    def summary(self) -> dict[str, float]:
        """Gives what the `train` command prints."""
        own = {f"{self.split}_{name}": score for name, score in self.scores.items()}
        of_parent = {f"parent_{self.split}_{n}": score for n, score in self.parent_scores.items()}
        return {"steps": self.steps, "parameters": self.parameters, **own, **of_parent}
