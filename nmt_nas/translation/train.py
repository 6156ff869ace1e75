"""Trains one translation model in its own folder."""

import logging
from collections.abc import Callable
from pathlib import Path

from nmt_nas.errors import InputError
from nmt_nas.models.gnmt.config import Settings
from nmt_nas.text import subwords
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.lines import split_tokens
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import SPECIAL_TOKENS
from nmt_nas.training import checkpoints
from nmt_nas.training.devices import Devices
from nmt_nas.training.session import PlainSession, Trained, check_same_data, claim
from nmt_nas.translation.model_folder import SETTINGS_FILE, ModelFolder
from nmt_nas.translation.run import TranslationRun
from nmt_nas.translation.sides import load_training_data

_log = logging.getLogger(__name__)


def train(
    data: DataFolder,
    out_dir: Path,
    settings: Settings,
    devices: Devices,
    parent: ModelFolder | None,
) -> Trained:
    """Trains or resumes.

    A new run takes the weights, vocabularies and subwords of `parent`, if there is one, and starts
    its schedule and optimiser afresh.
    """
    with claim(out_dir, SETTINGS_FILE, devices):
        fingerprint, saved = data.fingerprint(), checkpoints.list_checkpoints(out_dir)
        base = ModelFolder.open(out_dir, type(settings)) if saved else parent
        if saved and base:
            hint = f", and to go on from these weights add --init_from={out_dir}"
            check_same_data(out_dir, base.data_fingerprint, fingerprint, hint)
        tokenizer, resegment = _tokenizer_for(data, base)
        if base:
            settings.check_replaces(base.settings, base.path, keeps_optimizer=bool(saved))
        _check_early_stopping(settings)
        sides = base.sides() if base else None
        if any(side.vocabulary.tokens[:3] != SPECIAL_TOKENS for side in sides or ()):
            raise InputError("That model has its own markers: fine-tune it with nmt_nas.nmt.")
        training_data = load_training_data(data, settings, sides, resegment)
        folder = ModelFolder(out_dir, settings, data.config, fingerprint)

        run = TranslationRun(settings, training_data, devices)
        session = PlainSession(run.trainer, out_dir, run.dev_scores)
        if saved:
            session.resume(saved)
        elif parent:
            parent.load_weights(run.model.named_weights(), parent.settings.decoding)
            run.trainer.restart_averages()
        if devices.is_chief:
            folder.write_settings()
            folder.write_sides(training_data.sides)
            tokenizer.write(out_dir)
        parameters = run.trainer.parameters
        _log.info("%s parameters, %s pairs.", f"{parameters:,}", f"{len(training_data.train):,}")
        session.run(run.batches_from)
        if devices.is_chief and settings.decoding.checkpoints_to_average > 1:
            folder.load_weights(run.model.named_weights(), settings.decoding)
            session.scores = run.scores_as_is()
    return session.result()


def _check_early_stopping(settings: Settings) -> None:
    scored = ["perplexity"] if settings.model.language_model else ["perplexity", "bleu"]
    if settings.training.early_stopping_metric not in scored:
        raise InputError(f"Here --early_stopping_metric is one of: {', '.join(scored)}.")


def _tokenizer_for(
    data: DataFolder, base: ModelFolder | None
) -> tuple[Tokenizer, Callable[[str], str]]:
    """The model's tokeniser, and what turns a line of the data folder into its tokens."""
    own = Tokenizer.read(data.path, data.config)
    if not base:
        return own, str
    for name in ("src", "tgt", "subword_option"):
        if getattr(base.text, name) != getattr(data.config, name):
            raise InputError(
                f"{base.path} needs data prepared with --{name}={getattr(base.text, name)}."
            )
    if base.text.lowercase and not data.config.lowercase:
        raise InputError(f"{base.path} needs data prepared with --lowercase.")
    model = base.tokenizer().subword_model
    if model in (b"", own.subword_model):
        return own, str
    inherited, option = Tokenizer(data.config, model), data.config.subword_option
    return inherited, lambda line: " ".join(
        inherited.segment(subwords.join(option, split_tokens(line)))
    )
