"""nmt-nas train."""

import dataclasses
import functools
from pathlib import Path

from nmt_nas.cli.app import Command, print_json
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.commands.studies import with_winner
from nmt_nas.models.gnmt.config import Settings
from nmt_nas.settings import Config, merge, setting
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.training.config import DeviceConfig
from nmt_nas.translation.model_folder import ModelFolder, has_weights
from nmt_nas.tutorial.folder import open_model_folder


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Folders"""

    data_dir: str = setting("", "A folder from `prepare`. With --from_study, the study's.")
    out_dir: str = setting("", "The model folder to make, or to resume.")
    from_study: str = setting("", "Train this study's winner, instead of naming an architecture.")
    init_from: str = setting("", "A model folder to fine-tune, with a fresh schedule.")


def run(kind: type[Settings], given: Given, parser: Parser) -> None:
    layers = with_winner(given, parser, kind)
    flags = Flags.from_values(merge(layers))
    flags.require("data_dir", "out_dir")
    out_dir = Path(flags.out_dir).expanduser()
    resumed = ModelFolder.open(out_dir, kind) if has_weights(out_dir) else None
    parent = None
    if flags.init_from:
        parent = open_model_folder(Path(flags.init_from).expanduser(), kind)
    base = resumed or parent
    settings = kind.from_values(base.settings.values() if base else {}, *layers)
    devices = DeviceConfig.from_values(given.values)
    data = DataFolder.open(Path(flags.data_dir).expanduser())

    from nmt_nas.training.devices import Devices
    from nmt_nas.translation.train import train

    print_json(train(data, out_dir, settings, Devices.open(devices), parent).summary())


def command(kind: type[Settings]) -> Command:
    work = functools.partial(run, kind)
    return Command("train", "Train one architecture.", work, (Flags, DeviceConfig), kind.GROUPS)
