"""Reading as a search task. SQuAD has no public test set, so a search never reads the dev file."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nmt_nas.scores import EXACT_MATCH, F1
from nmt_nas.search.training_task import TrainingTask
from nmt_nas.training.result import Trained
from squad.config import ExampleConfig, Settings
from squad.data_folder import DataFolder

if TYPE_CHECKING:
    from nmt_nas.training.run import Run

_DEFAULT_HOLDOUT = 0.1


class ReadingTask(TrainingTask):
    name = "reading"
    metrics = (EXACT_MATCH, F1)
    test_metrics = (F1, EXACT_MATCH)
    usual_test_metrics = test_metrics
    folder: DataFolder
    child: Settings

    @classmethod
    def open(cls, data_dir: Path, child: Settings, reward_metric: str = "") -> Self:
        chooses_by_score = reward_metric or child.training.early_stopping_patience
        if chooses_by_score and not child.batches.holdout_share:
            child = Settings.from_values(child.values(), {"holdout_share": _DEFAULT_HOLDOUT})
        return cls(DataFolder.open(data_dir), child)

    def data_request(self, settings: Settings) -> ExampleConfig:
        return settings.batches

    def load_data(self, request: ExampleConfig) -> Any:
        from squad.examples import ReadingData

        return ReadingData.load(self.folder, request)

    def make_run(self, settings: Settings, data: Any) -> "Run":
        from squad.run import ReadingRun

        return ReadingRun(settings, data)

    def train_model(self, settings: Settings, model_dir: Path, until_step: int = 0) -> Trained:
        from nmt_nas.training.devices import Devices
        from squad.train import train

        return train(self.folder, model_dir, settings, Devices(), until_step)

    def test_statistics(self, model_dir: Path) -> dict[str, np.ndarray]:
        """An example is a paragraph, since the questions about one are not independent."""
        from squad.answerer import Answerer
        from squad.scoring import score

        questions = self.folder.dev_questions()
        found = Answerer.load(model_dir).predict(questions)
        answers = {name: best.answer for name, best in found.items()}
        paragraphs = itertools.groupby(questions, lambda question: question.context)
        scored = [score(list(asked), answers) for _, asked in paragraphs]
        statistics = {}
        for metric in self.test_metrics:
            rows = [(own[metric.name] * own["questions"], own["questions"]) for own in scored]
            statistics[metric.name] = np.array(rows)
        return statistics

    def score_of(self, metric: str, sums: np.ndarray) -> np.ndarray:
        return sums[..., 0] / sums[..., 1]
