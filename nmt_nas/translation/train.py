"""Trains one translation model in its own folder."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

from nmt_nas.errors import InputError
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.vocabulary import SPECIAL_TOKENS
from nmt_nas.training import checkpoints
from nmt_nas.training.devices import Devices
from nmt_nas.training.fit import fit
from nmt_nas.training.pacing import Pacer
from nmt_nas.training.plain_session import PlainSession, check_same_data, describe_scores
from nmt_nas.training.result import Trained
from nmt_nas.translation.data import ModelData, warn_of_losses
from nmt_nas.translation.model_folder import SETTINGS_FILE, History, ModelFolder
from nmt_nas.translation.run import TranslationRun
from nmt_nas.translation.scoring import available_metrics
from nmt_nas.translation.settings import TranslationSettings

_log = logging.getLogger(__name__)


def train(
    data: DataFolder,
    out_dir: Path,
    settings: TranslationSettings,
    devices: Devices,
    parent: ModelFolder | None = None,
    until_step: int = 0,
    warns_of_data: bool = True,
    train_minutes: float = 0.0,
    pacer: Pacer | None = None,
) -> Trained:
    """Trains or resumes, up to `until_step` or to the end.

    A new run takes the weights, vocabularies and subwords of `parent`, if there is one, and starts
    its schedule and optimiser afresh. `train_minutes` is only stored: the settings have the steps,
    which only a `pacer` changes.
    """
    metrics = [metric.name for metric in available_metrics(settings.translates, data.has_raw_text)]
    if settings.training.early_stopping_metric not in metrics:
        raise InputError(f"Here --early_stopping_metric is one of: {', '.join(metrics)}.")

    saved = checkpoints.list_checkpoints(out_dir)
    history = History(data.fingerprint(), init_from=str(parent.path.resolve()) if parent else "")
    earlier = parent  # The model whose weights this run starts from.
    if saved:
        earlier = ModelFolder.open(out_dir, type(settings))
        hint = f", and to go on from these weights add --init_from={out_dir}"
        check_same_data(out_dir, earlier.history.data_fingerprint, history.data_fingerprint, hint)
        history = earlier.history
        if earlier.settings.training.num_train_steps == settings.training.num_train_steps:
            train_minutes = train_minutes or history.train_minutes
    if earlier:
        model_data = _data_for(earlier, data, settings)
        settings.check_replaces(earlier.settings, earlier.path, keeps_optimizer=bool(saved))
    else:
        model_data = ModelData(data, settings.data_request)

    run = TranslationRun(settings, model_data.for_training(), devices)
    if warns_of_data and devices.is_chief:
        warn_of_losses(run.data.train)
    longest_source = int(run.data.train.source.lengths.max())
    history = dataclasses.replace(
        history, data_dir=str(data.path), longest_source=longest_source, train_minutes=train_minutes
    )
    folder = ModelFolder(out_dir, settings, data.config, history, digests={})
    session = _TranslationSession(run, folder, saved, metrics, parent, pacer)
    fit(run, until_step, session)
    return dataclasses.replace(session.result(), parent_scores=session.parent_scores)


class _TranslationSession(PlainSession):
    run: TranslationRun

    def __init__(
        self,
        run: TranslationRun,
        folder: ModelFolder,
        saved: Sequence[Path],
        metrics: Sequence[str],
        parent: ModelFolder | None,
        pacer: Pacer | None,
    ) -> None:
        super().__init__(run, folder.settings, folder.path, SETTINGS_FILE, saved, metrics)
        self._model_folder = folder
        self._parent = parent
        self._pacer = pacer

    @property
    def parent_scores(self) -> dict[str, float]:
        return dict(self._model_folder.history.parent_scores)

    def start(self) -> None:
        if self._parent:
            self._parent.load_weights(
                self.run.model.named_weights(), self._parent.settings.decoding
            )
            self.trainer.restart_averages()

    def write_files(self) -> None:
        data = self.run.data
        self._model_folder = self._model_folder.write_all(data.sides, data.dev.tokenizer)

    def begin(self) -> None:
        corpus = self.run.data.train
        _log.info("%s parameters, %s pairs.", f"{self.trainer.parameters:,}", f"{len(corpus):,}")
        super().begin()
        if self._parent and not self.trainer.step:
            self._score_parent()

    def after_step(self, step: int) -> None:
        if self._pacer:
            self._end_at(self._pacer.last_step(step, self.config.num_train_steps))
        super().after_step(step)

    def end(self) -> None:
        super().end()
        decoding = self._model_folder.settings.decoding
        if decoding.average_checkpoints > 1:
            self._model_folder.load_weights(self.run.model.named_weights(), decoding)
            self.scores = self.run.scores_as_is(self.metrics)
        if self.parent_scores:
            self._compare_with_parent()

    def _end_at(self, last_step: int) -> None:
        """The schedule follows the new length at once, and so does a run that resumes."""
        if last_step == self.config.num_train_steps:
            return
        settings = self._model_folder.settings.with_steps(last_step)
        self._model_folder = dataclasses.replace(self._model_folder, settings=settings)
        self._model_folder.write_settings()
        self.trainer.config = settings.training

    def _score_parent(self) -> None:
        """With early stopping, the parent is the best model until fine-tuning beats it."""
        self.evaluate()
        _log.info("The parent scores dev %s.", describe_scores(self.scores))
        history = dataclasses.replace(self._model_folder.history, parent_scores=self.scores)
        self._model_folder = dataclasses.replace(self._model_folder, history=history)
        self._model_folder.write_settings()

    def _compare_with_parent(self) -> None:
        metric = self.early_stopping.metric
        before = self.parent_scores[metric.name]
        after = self.scores[metric.name]
        cure = "Try a lower --learning_rate."
        if not self.trainer.step:
            _log.warning("No step beat the parent, so the best model is the parent. %s", cure)
        elif metric.gain(after) < metric.gain(before):
            _log.warning(
                "The model is worse than its parent: dev %s %.2f against %.2f. %s",
                metric.name,
                after,
                before,
                cure,
            )


def _data_for(earlier: ModelFolder, data: DataFolder, settings: TranslationSettings) -> ModelData:
    """Reads the data with the vocabularies and subwords of a model that has been trained."""
    for name in ("src", "tgt", "subword_option"):
        needed = getattr(earlier.text, name)
        if getattr(data.config, name) != needed:
            raise InputError(f"{earlier.path} needs data prepared with --{name}={needed}.")
    if earlier.text.lowercase and not data.config.lowercase:
        raise InputError(f"{earlier.path} needs data prepared with --lowercase.")
    if any(side.vocabulary.tokens[:3] != SPECIAL_TOKENS for side in earlier.sides):
        raise InputError("That model has its own markers: fine-tune it with nmt_nas.nmt.")
    return ModelData.of_trained(data, settings.data_request, earlier)
