"""`train`, `evaluate` and `export`, as functions of one family of translation models.

Each imports TensorFlow only after its keywords have been checked.
"""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from nmt_nas.api import evaluating, planning
from nmt_nas.api.binary import Binary
from nmt_nas.api.flags import BeamFlag, ExportFlags, InputFlags, TranslationTrainFlags
from nmt_nas.api.full_size import with_winner
from nmt_nas.api.results import Evaluation
from nmt_nas.cli.parser import Keyword, PathLike
from nmt_nas.errors import InputError
from nmt_nas.exports import CTRANSLATE2, Exported
from nmt_nas.folders import has_weights
from nmt_nas.settings import Values, merge
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.pacing import Pacer
from nmt_nas.training.result import Trained
from nmt_nas.translation.config import expand_beam
from nmt_nas.translation.model_folder import SETTINGS_FILE, ModelFolder
from nmt_nas.translation.settings import TranslationSettings
from nmt_nas.tutorial.folder import open_model_folder

if TYPE_CHECKING:
    from nmt_nas.api.translator import Translator

_log = logging.getLogger(__name__)


class TranslationModels:
    """Each public method takes any flag of its command as a keyword."""

    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        self._kind = cast(type[TranslationSettings], binary.settings)

    def train(
        self,
        *,
        out_dir: PathLike | None = None,
        data_dir: PathLike | None = None,
        preset: str | None = None,
        train_minutes: float | None = None,
        from_study: PathLike | None = None,
        init_from: PathLike | None = None,
        until_step: int | None = None,
        **others: Keyword,
    ) -> Trained:
        """Trains one model, or resumes the run in `out_dir`."""
        began = time.monotonic()
        given = self.binary.read(
            "train",
            others,
            out_dir=out_dir,
            data_dir=data_dir,
            preset=preset,
            train_minutes=train_minutes,
            from_study=from_study,
            init_from=init_from,
            until_step=until_step,
        )
        layers = with_winner(self.binary, given)
        flags = TranslationTrainFlags.from_values(merge(layers))
        folder = Path(flags.out_dir).expanduser()
        minutes = planning.budget_minutes(layers)
        if flags.resumes(SETTINGS_FILE):
            layers = self._over_saved(folder, layers)
            flags = TranslationTrainFlags.from_values(merge(layers))
        flags.require("data_dir", "out_dir")
        if flags.punctual and not minutes:
            raise InputError("--punctual needs --train_minutes.")
        parent = None
        if flags.init_from and not has_weights(folder):
            parent = open_model_folder(Path(flags.init_from).expanduser(), self._kind)
            if "learning_rate" not in merge(layers):
                _warn_of_peak_rate(parent)
            layers = [parent.settings.values(), *layers]
        device_config = DeviceConfig.from_values(given.values)
        planned = planning.plan(self.binary, layers, flags.data_dir, device_config)
        settings = cast(TranslationSettings, planned.settings)
        self.binary.refuse_foreign(given, settings)
        planning.refuse_idle_limits(given, planned)
        planning.announce(planned.planner)
        data = DataFolder.open(Path(flags.data_dir).expanduser())

        from nmt_nas.training.devices import Devices
        from nmt_nas.translation.train import train

        devices = Devices.open(device_config)
        has_plan = planned.planner and planned.planner.minutes
        if (has_plan or flags.punctual) and devices.spans_machines:
            raise InputError("With several machines, give --num_train_steps: all must agree on it.")
        pacer = Pacer(60 * minutes, began, planned.scoring_seconds) if flags.punctual else None
        trained = train(
            data,
            folder,
            settings,
            devices,
            parent,
            flags.until_step,
            train_minutes=minutes,
            pacer=pacer,
        )
        if not pacer:
            planning.warn_if_off_plan(planned.planner, trained.step_seconds)
        return trained

    def evaluate(
        self,
        *,
        reference_file: PathLike | Sequence[PathLike] | None = None,
        predictions_file: PathLike | None = None,
        model_dir: PathLike | None = None,
        input_file: PathLike | None = None,
        baseline_file: PathLike | None = None,
        beam: int | None = None,
        **others: Keyword,
    ) -> Evaluation:
        """Scores a file of translations, or a model's translations of `input_file`."""
        given = self.binary.read(
            "evaluate",
            others,
            reference_file=reference_file,
            predictions_file=predictions_file,
            model_dir=model_dir,
            input_file=input_file,
            baseline_file=baseline_file,
            beam=beam,
        )
        return evaluating.evaluate(given.values, self.load_translator)

    def export(
        self,
        *,
        model_dir: PathLike | None = None,
        export_dir: PathLike | None = None,
        beam: int | None = None,
        **others: Keyword,
    ) -> Exported:
        """Writes a model as the next numbered version under `export_dir`."""
        given = self.binary.read(
            "export", others, model_dir=model_dir, export_dir=export_dir, beam=beam
        )
        flags = ExportFlags.from_values(given.values)
        flags.require("model_dir", "export_dir")
        folder = open_model_folder(Path(flags.model_dir).expanduser(), self._kind)
        settings = folder.settings.with_decoding(self._decoding(given.values))
        export_dir = Path(flags.export_dir).expanduser()
        if flags.format == CTRANSLATE2:
            from nmt_nas.models.blocks import ctranslate2_export

            return ctranslate2_export.export(folder, settings, export_dir, flags.quantization)

        from nmt_nas.translation.export import export

        return export(folder, settings, export_dir)

    def load_translator(self, values: Values) -> "Translator":
        """Makes the translator that a command's flags ask for, on the devices that they name."""
        flags = InputFlags.from_values(values)
        model_dir = Path(flags.model_dir).expanduser()
        decoding = self._decoding(values)
        device_config = DeviceConfig.from_values(values)
        # So that a flag's error does not wait for TensorFlow.
        saved = open_model_folder(model_dir, self._kind).settings
        saved.from_values(saved.values(), decoding)

        from nmt_nas.api.translator import Translator
        from nmt_nas.training.devices import Devices

        Devices.local(device_config, quiet=True)
        return Translator(
            model_dir,
            values.get("tokenized"),
            kind=self._kind,
            ensemble_with=[Path(name).expanduser() for name in flags.ensemble_with],
            split_sentences=flags.split_sentences,
            replace_unknown=flags.replace_unknown,
            **decoding,
        )

    def _decoding(self, values: Values) -> Values:
        beam = BeamFlag.from_values(values).beam
        return expand_beam({**self._kind.decoding_group().pick(values), "beam": beam})

    def _over_saved(self, folder: Path, layers: Sequence[Values]) -> list[Values]:
        """Puts a run's saved settings under `layers`. The same minutes mean the same steps."""
        saved = ModelFolder.open(folder, self._kind)
        history = {"data_dir": saved.history.data_dir, "init_from": saved.history.init_from}
        resumed = [{**saved.settings.values(), **history}, *layers]
        if 0 < planning.budget_minutes(layers) == saved.history.train_minutes:
            resumed.append({"num_train_steps": saved.settings.training.num_train_steps})
        return resumed


def _warn_of_peak_rate(parent: ModelFolder) -> None:
    rate = parent.settings.training.learning_rate
    _log.warning(
        "Fine-tuning starts again at the parent's peak rate, %g, which can undo what it has "
        "learnt. Try --learning_rate=%g.",
        rate,
        rate / 10,
    )
