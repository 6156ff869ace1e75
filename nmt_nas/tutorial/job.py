"""Resolves a call's settings, and writes them as the tutorial's `hparams`. No TensorFlow."""

import dataclasses
import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from nmt_nas.errors import InputError
from nmt_nas.files import write_lines
from nmt_nas.folders import has_weights
from nmt_nas.formats import VERSION_KEY
from nmt_nas.models.gnmt.settings import GnmtSettings
from nmt_nas.settings import Values, describe_changes, merge
from nmt_nas.text.lines import side_path
from nmt_nas.training.config import DeviceConfig
from nmt_nas.translation.model_folder import SETTINGS_FILE
from nmt_nas.translation.sides import Side
from nmt_nas.tutorial.config import SAVED_GROUPS, CallConfig, JobConfig
from nmt_nas.tutorial.folder import (
    FORMAT,
    HPARAMS_FILE,
    TutorialFolder,
    VocabConfig,
    open_model_folder,
    read_hparams,
    respell,
    vocabulary_digest,
)

_log = logging.getLogger(__name__)
_SAVED_NAMES = {name for group in SAVED_GROUPS for name in group.names()}
# What the original works out and saves beside the settings.
_DERIVED = re.compile(
    r"(avg_)?best_\w+|epoch_step|num_\w+_(residual_layers|emb_partitions)|(src|tgt)_(vocab|embed)_\w+"
)
_NULL_WHEN_UNSET = (
    "src_max_len_infer",
    "tgt_max_len_infer",
    "steps_per_external_eval",
    "train_prefix",
    "dev_prefix",
    "test_prefix",
    "embed_prefix",
)
_NO_EFFECT = {
    "time_major": "batches are always packed",
    "colocate_gradients_with_ops": "the model is mirrored, not split, over devices",
    "max_train": "the original ignores it too",
    "scope": "the original ignores it too",
    "steps_per_checkpoint": "this binary saves every 10 x --steps_per_stats steps",
    "vocab_limit": "this binary uses the whole of each vocabulary file",
}


@dataclasses.dataclass(frozen=True)
class Job:
    call: CallConfig
    config: JobConfig
    devices: DeviceConfig
    folder: TutorialFolder  # Where the vocabularies are found, and every setting of the model.
    has_seed: bool
    best_scores: dict[str, float]  # Such as best_bleu and avg_best_bleu, from out_dir.

    @classmethod
    def resolve(cls, from_files: Sequence[Values], explicit: Values) -> Self:
        """Defaults, saved settings, presets and flagfiles, --hparams_path, flags: the last wins."""
        layers = [respell(layer) for layer in (*from_files, explicit)]
        call = CallConfig.from_values(merge(layers))
        if call.hparams_path:
            layers.insert(-1, _read_overrides(Path(call.hparams_path), layers[-1]))
        requested = merge(layers)
        out_dir = Path(requested.get("out_dir", ""))
        if not (call.ckpt and call.inference_input_file):
            JobConfig.from_values(requested).require("out_dir")
        home = _home(call, out_dir, has_out_dir=bool(requested.get("out_dir")))
        stored = _saved_values(home)
        saved = {} if requested.get("override_loaded_hparams") else stored
        # These belong to the call that saved them.
        values = merge([saved, {"out_dir": "", "override_loaded_hparams": False}, *layers])
        settings = GnmtSettings.from_values(saved, *layers)
        config = JobConfig.from_values(values)
        trained_with = stored if has_weights(home) else {}
        folder = TutorialFolder.of(home, settings, VocabConfig.from_values(values), trained_with)
        if folder.vocab.vocab_prefix != stored.get("vocab_prefix"):
            folder = dataclasses.replace(folder, trusts_copies=False)

        if trained_with:
            fine_tunes = call.init_from and home != out_dir
            resumes = not call.inference_input_file and not fine_tunes
            _check_changes(trained_with, folder, config, resumes)
        _warn(explicit, settings, config)
        return cls(
            call,
            config,
            DeviceConfig.from_values(values),
            folder,
            has_seed="random_seed" in values,
            best_scores=_best_scores(trained_with) if home == out_dir else {},
        )

    @property
    def settings(self) -> GnmtSettings:
        return self.folder.settings

    @property
    def out_dir(self) -> Path:
        return Path(self.config.out_dir)

    def with_seed(self, seed: int) -> Self:
        settings = GnmtSettings.from_values(self.settings.values(), {"random_seed": seed})
        return dataclasses.replace(self, folder=dataclasses.replace(self.folder, settings=settings))

    def hparams(self, sides: Sequence[Side], epoch_step: int = 0) -> dict[str, Any]:
        """Gives every key that the original saves, in its spelling, and our own settings."""
        model = self.settings.model
        vocab = self.folder.vocab
        values = (
            self.settings.values() | vocab.values() | self.config.values() | self.devices.values()
        )
        del values["num_layers"]
        values |= {name: values[name] or None for name in _NULL_WHEN_UNSET}
        values |= {
            VERSION_KEY: FORMAT.version,
            "metrics": self.config.metric_names,
            "epoch_step": epoch_step,
            "num_encoder_layers": model.encoder_depth,
            "num_decoder_layers": model.decoder_depth,
            "num_encoder_residual_layers": model.encoder_residual_layers,
            "num_decoder_residual_layers": model.decoder_residual_layers,
            "pass_hidden_state": model.passes_state,
            "share_vocab": model.shares_vocab,
        }
        if model.language_model:
            values |= {"attention": "", "attention_program": "", "attention_architecture": ""}
        for side, name, short in zip(sides, ("src", "tgt"), ("enc", "dec"), strict=True):
            language = vocab.src if model.shares_vocab else getattr(vocab, name)
            is_frozen = side.vectors is not None
            values[f"{name}_vocab_file"] = str(side_path(vocab.vocab_prefix, language))
            values[f"{name}_vocab_size"] = len(side.vocabulary)
            values[f"{name}_vocab_digest"] = vocabulary_digest(side.vocabulary)
            values[f"{name}_embed_file"] = f"{model.embed_prefix}.{language}" if is_frozen else ""
            values[f"num_{short}_emb_partitions"] = (
                1 if is_frozen else vocab.num_embeddings_partitions
            )
        for label in self.best_labels():
            values |= {
                label: self.best_scores.get(label, 0),
                f"{label}_dir": str(self.out_dir / label),
            }
        return {**self.best_scores, **values}

    def best_labels(self) -> list[str]:
        """Each names a score in `hparams`, and the folder of the weights that earned it."""
        kinds = ["best", "avg_best"] if self.config.avg_ckpts else ["best"]
        return [f"{kind}_{metric}" for metric in self.config.metric_names for kind in kinds]


def write_hparams(folder: Path, hparams: Values) -> None:
    write_lines(folder / HPARAMS_FILE, [json.dumps(hparams, indent=4, sort_keys=True)])


def _home(call: CallConfig, out_dir: Path, has_out_dir: bool) -> Path:
    """The folder whose saved settings apply."""
    if not call.inference_input_file and has_weights(out_dir):
        return out_dir
    if call.init_from:
        return open_model_folder(Path(call.init_from), GnmtSettings).path
    beside = Path(call.ckpt).parent
    if call.ckpt and ((beside / HPARAMS_FILE).exists() or call.hparams_path or not has_out_dir):
        return beside
    return out_dir


def _saved_values(folder: Path) -> dict[str, Any]:
    if (folder / SETTINGS_FILE).exists():
        raise InputError(f"{folder} is from `nmt-nas train`. Use `nmt-nas` commands on it.")
    return read_hparams(folder / HPARAMS_FILE) if (folder / HPARAMS_FILE).exists() else {}


def _read_overrides(path: Path, explicit: Values) -> dict[str, Any]:
    values = read_hparams(path)
    for name in values:
        if name not in _SAVED_NAMES and not _DERIVED.fullmatch(name):
            raise InputError(f"{path}: {name!r} is not a setting.")
    depths = dict.fromkeys(("num_encoder_layers", "num_decoder_layers"), explicit.get("num_layers"))
    for name, value in {**depths, **explicit}.items():
        if value is not None and values.get(name, value) != value:
            _log.warning(
                "The flags set %s to %s, and override %s in %s. In the original the file wins.",
                name,
                value,
                values[name],
                path,
            )
    return values


def _check_changes(
    stored: Values, folder: TutorialFolder, config: JobConfig, resumes: bool
) -> None:
    """Refuses settings that the folder's weights do not fit, and reports the other changes."""
    home = folder.path
    folder.settings.check_replaces(GnmtSettings.from_values(stored), home, keeps_optimizer=resumes)
    saved_shards = max(1, VocabConfig.from_values(stored).num_embeddings_partitions)
    if saved_shards != max(1, folder.vocab.num_embeddings_partitions):
        raise InputError(f"The weights in {home} need --num_embeddings_partitions={saved_shards}.")
    others = config.values() | folder.vocab.values()
    del others["out_dir"]
    for change in describe_changes(stored, others).values():
        _log.info("Using %s.", change)


def _best_scores(hparams: Values) -> dict[str, float]:
    names = [name for name in hparams if "best_" in name and not name.endswith("_dir")]
    return {name: hparams[name] for name in names}


def _warn(explicit: Values, settings: GnmtSettings, config: JobConfig) -> None:
    for name in _NO_EFFECT.keys() & explicit.keys():
        _log.warning("--%s has no effect: %s.", name, _NO_EFFECT[name])
    if explicit.get("num_embeddings_partitions", 0) > 1:
        _log.warning("--num_embeddings_partitions only sets the order of rows in checkpoints.")
    decoding = settings.decoding
    if decoding.beam_width and decoding.infer_mode != "beam_search":
        _log.warning(
            "beam_width=%d has no effect without --infer_mode=beam_search, as in the original.",
            decoding.beam_width,
        )
    if config.num_translations_per_input > 1 and decoding.infer_mode == "greedy":
        _log.warning("--num_translations_per_input has no effect on greedy decoding.")
