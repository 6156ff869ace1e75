"""Translation as a search task."""

import dataclasses
import functools
import gc
from typing import Any

from nmt_nas.errors import DivergedError, InputError
from nmt_nas.search.task import Candidate, Outcome, Task
from nmt_nas.seq2seq.config import Settings
from nmt_nas.seq2seq.sides import TrainingData, load_training_data
from nmt_nas.text.data_folder import DataFolder


class TranslationTask(Task):
    name = "translation"

    def __init__(self, data: DataFolder, child: Settings, reward_metric: str) -> None:
        if child.model.language_model and reward_metric == "bleu":
            raise InputError("A --language_model has no BLEU. Use --reward_metric=perplexity.")
        self._data, self._child, self._fingerprint = data, child, data.fingerprint()
        # Decoding takes a good part of a small child's time, so it runs only if it is rewarded.
        self.metrics = ("perplexity", "bleu") if reward_metric == "bleu" else ("perplexity",)

    def settings(self) -> dict[str, Any]:
        return {**self._child.values(), "data_fingerprint": self._fingerprint}

    def stock_candidate(self, flag: str) -> Candidate:
        model = self._child.model
        if flag == "attention_program" and model.language_model:
            raise InputError("A --language_model has no attention to search. Use --space=tree.")
        name = flag if getattr(model, flag) else "unit_type" if flag == "cell" else "attention"
        return {name: getattr(model, name)}

    def train(self, candidate: Candidate, seed: int) -> Outcome:
        from nmt_nas.seq2seq.run import TranslationRun  # Only workers need TensorFlow for this.

        gc.collect()  # The last child's graphs hold reference cycles.
        settings = Settings.from_values(self._child.values(), candidate, {"random_seed": seed})
        run = TranslationRun(settings, _data_of(self._data, self._child, self._fingerprint))
        outcome = Outcome(
            "complete", settings.training.num_train_steps, run.model.count_parameters()
        )
        try:
            for _ in run.trainer.run(run.batches_from):
                pass
        except DivergedError as error:
            return dataclasses.replace(
                outcome, state="diverged", steps=run.trainer.step, cause=str(error)
            )
        return dataclasses.replace(outcome, metrics=run.dev_scores(self.metrics))


@functools.lru_cache(maxsize=1)
def _data_of(folder: DataFolder, child: Settings, fingerprint: str) -> TrainingData:
    """Read once by each worker."""
    if folder.fingerprint() != fingerprint:
        raise InputError(f"A worker found other data in {folder.path} than the study began with.")
    return load_training_data(folder, child)
