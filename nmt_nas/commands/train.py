"""nmt-nas train."""

import contextlib
import dataclasses
import logging
from pathlib import Path

from nmt_nas.cli.app import Command, print_json
from nmt_nas.cli.flags import Given, Parser, preset_path
from nmt_nas.errors import InputError
from nmt_nas.search.store import Store
from nmt_nas.seq2seq.config import Settings
from nmt_nas.seq2seq.model_folder import ModelFolder, has_weights
from nmt_nas.seq2seq.tutorial_folder import open_model_folder
from nmt_nas.settings import Config, Values, setting
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.training.config import DeviceConfig

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Folders"""

    data_dir: str = setting("", "A folder from `prepare`. With --from_study, the study's.")
    out_dir: str = setting("", "The model folder to make, or to resume.")
    from_study: str = setting(
        "", "Train this study's winner, instead of giving --cell or --attention_program."
    )
    init_from: str = setting("", "A model folder to fine-tune, with a fresh schedule.")


def run(given: Given, parser: Parser) -> None:
    flags, layers = Flags.from_values(given.values), given.layers
    if flags.from_study:
        study, layers = _with_winner(Path(flags.from_study).expanduser(), given, parser)
        flags = dataclasses.replace(flags, data_dir=flags.data_dir or study["data_dir"])
    flags.require("data_dir", "out_dir")
    out_dir = Path(flags.out_dir).expanduser()
    resumed = ModelFolder.open(out_dir) if has_weights(out_dir) else None
    parent = open_model_folder(Path(flags.init_from).expanduser()) if flags.init_from else None
    base = resumed or parent
    # So that a flag error does not wait for TensorFlow.
    Settings.from_values(base.settings.values() if base else {}, *layers)
    devices = DeviceConfig.from_values(given.values)
    data = DataFolder.open(Path(flags.data_dir).expanduser())

    from nmt_nas.seq2seq.train import train
    from nmt_nas.training.devices import Devices

    print_json(train(data, out_dir, layers, Devices.open(devices), parent))


def _with_winner(study_dir: Path, given: Given, parser: Parser) -> tuple[Values, list[Values]]:
    """The study's settings, and the layers that train its winner."""
    with contextlib.closing(Store(study_dir)) as store:
        study, winner = store.settings(), store.winner()
    if not winner:
        raise InputError(f"{study_dir} has no complete child yet.")
    if clashing := given.explicit.keys() & winner.candidate.keys():
        raise InputError(f"Give --from_study or --{clashing.pop()}, not both.")
    _log.info("The study's winner is %s.", winner.architecture)
    if given.has_preset:
        size = given.from_files
    elif study["full_preset"]:
        size = parser.read_file(preset_path(study["full_preset"]))
    else:
        size = [study]
    return study, [*size, winner.candidate, given.explicit]


COMMAND = Command("train", "Train one architecture.", run, (Flags, DeviceConfig), Settings.GROUPS)
