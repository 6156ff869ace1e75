"""Reading as a search task. SQuAD has no public test set, so a search never reads the dev file."""

import dataclasses
import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nmt_nas.search.config import ControllerSearch
from nmt_nas.search.task import Candidate
from nmt_nas.search.training_task import ChildRun, TrainingTask
from nmt_nas.settings import redefault
from nmt_nas.spaces import stack
from nmt_nas.spaces.catalog import ProgramSettings
from squad.config import Settings
from squad.data_folder import DataFolder

if TYPE_CHECKING:
    from nmt_nas.training.session import Trained

_DEFAULT_HOLDOUT = 0.1


@dataclasses.dataclass(frozen=True)
class ReadingSpace(ProgramSettings):
    """Search space"""

    OPS = (*stack.TRANSLATION_OPS, "conv")


@dataclasses.dataclass(frozen=True)
class ReadingSearch(ControllerSearch):
    """Search"""

    reward_metric: str = redefault(ControllerSearch, "reward_metric", "f1")
    reward_scale: float = redefault(ControllerSearch, "reward_scale", 80.0)


class ReadingTask(TrainingTask):
    name, metrics, test_metrics = "reading", ("exact_match", "f1"), ("f1", "exact_match")
    folder: DataFolder
    child: Settings

    @classmethod
    def open(cls, data_dir: Path, child: Settings, reward_metric: str = "") -> Self:
        chooses_by_score = reward_metric or child.training.early_stopping_patience
        if chooses_by_score and not child.batches.holdout_share:
            child = Settings.from_values(child.values(), {"holdout_share": _DEFAULT_HOLDOUT})
        return cls(DataFolder.open(data_dir), child)

    def stock_candidate(self, flag: str) -> Candidate:
        return {flag: self.child.model.attention_program}

    def load_data(self) -> Any:
        from squad.examples import ReadingData

        return ReadingData.load(self.folder, self.child.batches)

    def make_run(self, settings: Settings, data: Any) -> ChildRun:
        from squad.run import ReadingRun

        return ReadingRun(settings, data)

    def train_model(self, settings: Settings, model_dir: Path) -> "Trained":
        from nmt_nas.training.devices import Devices
        from squad.run import train

        return train(self.folder, model_dir, settings, Devices())

    def test_statistics(self, model_dir: Path) -> dict[str, np.ndarray]:
        """An example is a paragraph, since the questions about one are not independent."""
        from squad.answerer import Answerer
        from squad.scoring import score

        questions = self.folder.dev_questions()
        found = Answerer.load(model_dir).predict(questions)
        answers = {name: best.answer for name, best in found.items()}
        paragraphs = itertools.groupby(questions, lambda question: question.context)
        scored = [score(list(asked), answers) for _, asked in paragraphs]
        return {
            metric: np.array([(s[metric] * s["questions"], s["questions"]) for s in scored])
            for metric in self.test_metrics
        }

    def score_of(self, metric: str, sums: np.ndarray) -> np.ndarray:
        return sums[..., 0] / sums[..., 1]
