"""Translation as a search task, for any family of models."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.scores import BLEU, PERPLEXITY, Metric
from nmt_nas.search.training_task import TrainingTask
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.training.result import Trained
from nmt_nas.translation import scoring
from nmt_nas.translation.data import DataRequest, ModelData, TrainingData
from nmt_nas.translation.model_folder import ModelFolder
from nmt_nas.translation.settings import TranslationSettings

if TYPE_CHECKING:
    from nmt_nas.training.run import Run


class TranslationTask(TrainingTask):
    name = "translation"
    folder: DataFolder
    child: TranslationSettings

    @classmethod
    def open(cls, data_dir: Path, child: TranslationSettings, reward_metric: str = "") -> Self:
        task = cls(DataFolder.open(data_dir), child)
        task.test_metrics = scoring.available_metrics(child.translates, task.folder.has_raw_text)
        task.usual_test_metrics = [BLEU, PERPLEXITY] if child.translates else [PERPLEXITY]
        if reward_metric:
            # Decoding takes a good part of a small child's time, so only the reward asks for it.
            rewarded = task.metric_named(reward_metric, "reward_metric")
            task.metrics = list(dict.fromkeys([PERPLEXITY, rewarded]))
        return task

    def metric_named(self, name: str, flag: str) -> Metric:
        needs_raw_text = any(metric.name == name for metric in scoring.ON_RAW_TEXT)
        if needs_raw_text and not self.folder.has_raw_text:
            raise InputError(
                f"{name} needs the raw text, which {self.folder.path} is too old to have kept. "
                "Prepare a new --data_dir from the same files."
            )
        return super().metric_named(name, flag)

    def warn_of_data(self) -> None:
        ModelData(self.folder, self.child.data_request).warn_of_a_sample()

    def data_request(self, settings: TranslationSettings) -> DataRequest:
        return settings.data_request

    def load_data(self, request: DataRequest) -> TrainingData:
        return ModelData(self.folder, request).for_training()

    def make_run(self, settings: TranslationSettings, data: TrainingData) -> "Run":
        from nmt_nas.translation.run import TranslationRun

        return TranslationRun(settings, data)

    def train_model(
        self, settings: TranslationSettings, model_dir: Path, until_step: int = 0
    ) -> Trained:
        from nmt_nas.training.devices import Devices
        from nmt_nas.translation.train import train

        # The driver has called `warn_of_data`, once for all its runs.
        return train(
            self.folder, model_dir, settings, Devices(), until_step=until_step, warns_of_data=False
        )

    def test_statistics(self, model_dir: Path) -> dict[str, np.ndarray]:
        from nmt_nas.translation.inference import Inference

        model = ModelFolder.open(model_dir, type(self.child))
        data = ModelData.of_trained(self.folder, model.settings.data_request, model)
        scorer = scoring.Scorer(Inference.load(model, model.settings), data.held_out("test"))
        return {metric.name: scorer.counts(metric.name) for metric in self.test_metrics}

    def score_of(self, metric: str, sums: np.ndarray) -> np.ndarray:
        return scoring.score_of(metric, sums)
