"""Translation as a search task."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.models.gnmt.config import Settings
from nmt_nas.search.task import Candidate
from nmt_nas.search.training_task import ChildRun, TrainingTask
from nmt_nas.text.corpus import Corpus
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.metrics import bleu_of
from nmt_nas.translation.model_folder import ModelFolder
from nmt_nas.translation.sides import TrainingData, load_training_data

if TYPE_CHECKING:
    from nmt_nas.training.session import Trained


class TranslationTask(TrainingTask):
    name = "translation"
    folder: DataFolder
    child: Settings

    @classmethod
    def open(cls, data_dir: Path, child: Settings, reward_metric: str = "") -> Self:
        task = cls(DataFolder.open(data_dir), child)
        task.test_metrics = (
            ("perplexity",) if child.model.language_model else ("bleu", "perplexity")
        )
        # Decoding takes a good part of a small child's time, so it runs only if it is rewarded.
        task.metrics = task.test_metrics[::-1] if reward_metric != "perplexity" else ("perplexity",)
        return task

    def stock_candidate(self, flag: str) -> Candidate:
        model = self.child.model
        if flag == "attention_program" and model.language_model:
            raise InputError("A --language_model has no attention to search. Use --space=tree.")
        name = flag if getattr(model, flag) else "unit_type" if flag == "cell" else "attention"
        return {name: getattr(model, name)}

    def load_data(self) -> TrainingData:
        return load_training_data(self.folder, self.child)

    def make_run(self, settings: Settings, data: TrainingData) -> ChildRun:
        from nmt_nas.translation.run import TranslationRun

        return TranslationRun(settings, data)

    def train_model(self, settings: Settings, model_dir: Path) -> "Trained":
        from nmt_nas.training.devices import Devices
        from nmt_nas.translation.train import train

        return train(self.folder, model_dir, settings, Devices(), None)

    def test_statistics(self, model_dir: Path) -> dict[str, np.ndarray]:
        from nmt_nas.translation.inference import Inference
        from nmt_nas.translation.run import bleu_statistics

        model, pairs = (
            ModelFolder.open(model_dir, type(self.child)),
            list(self.folder.pairs("test")),
        )
        inference = Inference.load(model, model.settings)
        corpus = Corpus(pairs, (inference.source, inference.target))
        statistics = {"perplexity": inference.sentence_losses(corpus)}
        if "bleu" in self.test_metrics:
            statistics["bleu"] = bleu_statistics(inference, pairs, model.text)
        return statistics

    def score_of(self, metric: str, sums: np.ndarray) -> np.ndarray:
        return bleu_of(sums) if metric == "bleu" else np.exp(sums[..., 0] / sums[..., 1])
