"""Translation as a search task."""

from pathlib import Path

from nmt_nas.errors import InputError
from nmt_nas.search.task import Candidate
from nmt_nas.search.training_task import Run, TrainingTask
from nmt_nas.seq2seq.config import Settings
from nmt_nas.seq2seq.sides import TrainingData, load_training_data
from nmt_nas.text.data_folder import DataFolder


class TranslationTask(TrainingTask):
    name = "translation"
    folder: DataFolder
    child: Settings

    def __init__(self, data_dir: Path, child: Settings, reward_metric: str) -> None:
        if child.model.language_model and reward_metric == "bleu":
            raise InputError("A --language_model has no BLEU. Use --reward_metric=perplexity.")
        super().__init__(DataFolder.open(data_dir), child)
        # Decoding takes a good part of a small child's time, so it runs only if it is rewarded.
        self.metrics = ("perplexity", "bleu") if reward_metric == "bleu" else ("perplexity",)

    def stock_candidate(self, flag: str) -> Candidate:
        model = self.child.model
        if flag == "attention_program" and model.language_model:
            raise InputError("A --language_model has no attention to search. Use --space=tree.")
        name = flag if getattr(model, flag) else "unit_type" if flag == "cell" else "attention"
        return {name: getattr(model, name)}

    def load_data(self) -> TrainingData:
        return load_training_data(self.folder, self.child)

    def make_run(self, settings: Settings, data: TrainingData) -> Run:
        from nmt_nas.seq2seq.run import TranslationRun

        return TranslationRun(settings, data)
