"""Trains one translation model in its own folder."""

import logging
from pathlib import Path
from typing import Any

from nmt_nas.errors import InputError
from nmt_nas.files import claim_folder
from nmt_nas.seq2seq.config import ModelConfig, Settings
from nmt_nas.seq2seq.model_folder import SETTINGS_FILE, ModelFolder
from nmt_nas.seq2seq.run import TranslationRun
from nmt_nas.seq2seq.sides import load_training_data
from nmt_nas.settings import Values, describe_changes
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.training.checkpoints import list_checkpoints
from nmt_nas.training.session import train_in_folder

_log = logging.getLogger(__name__)
# What a checkpoint's tensors depend on.
_FIXED = {*ModelConfig.names(), "optimizer"} - {"dropout", "init_op", "init_weight"}


def train(data: DataFolder, out_dir: Path, *layers: Values) -> dict[str, Any]:
    """Trains or resumes, and returns the dev scores. `layers` override any saved settings."""
    with claim_folder(out_dir, SETTINGS_FILE):
        fingerprint = data.fingerprint()
        if list_checkpoints(out_dir):
            settings = _resumed_settings(ModelFolder.open(out_dir), fingerprint, layers)
        else:
            settings = Settings.from_values(*layers)
        training_data = load_training_data(data, settings)
        folder = ModelFolder(out_dir, settings, data.config, fingerprint)
        folder.write_settings()
        folder.write_sides(training_data.sides)
        Tokenizer.read(data.path, data.config).write(out_dir)

        run = TranslationRun(settings, training_data)
        parameters = run.model.count_parameters()
        _log.info("%s parameters, %s pairs.", f"{parameters:,}", f"{len(training_data.train):,}")
        scores = train_in_folder(run.trainer, run.batches_from, run.dev_scores, out_dir)
    return {
        "steps": run.trainer.step,
        "parameters": parameters,
        **{f"dev_{n}": v for n, v in scores.items()},
    }


def _resumed_settings(saved: ModelFolder, fingerprint: str, layers: tuple[Values, ...]) -> Settings:
    if saved.data_fingerprint != fingerprint:
        raise InputError(f"{saved.path} was trained on other data. Choose a new --out_dir.")
    settings = Settings.from_values(saved.settings.values(), *layers)
    changes = describe_changes(saved.settings.values(), settings.values())
    if refused := [change for name, change in changes.items() if name in _FIXED]:
        raise InputError(
            f"The weights in {saved.path} do not fit {', '.join(refused)}. Choose a new --out_dir."
        )
    for change in changes.values():
        _log.info("Using %s.", change)
    return settings
