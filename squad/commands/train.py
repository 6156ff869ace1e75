"""squad-nas train."""

import dataclasses
from pathlib import Path

from nmt_nas.cli.app import Command, print_json
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.commands.studies import with_winner
from nmt_nas.settings import Config, merge, setting
from nmt_nas.training.config import DeviceConfig
from nmt_nas.translation.model_folder import has_weights
from squad.config import Settings
from squad.data_folder import DataFolder
from squad.model_folder import ModelFolder


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Folders"""

    data_dir: str = setting("", "A folder from `prepare`. With a reading study, the study's.")
    out_dir: str = setting("", "The model folder to make, or to resume.")
    from_study: str = setting(
        "", "Take --attention_program from the winner of a reading or a translation study."
    )


def run(given: Given, parser: Parser) -> None:
    layers = with_winner(given, parser, Settings)
    flags = Flags.from_values(merge(layers))
    flags.require("data_dir", "out_dir")
    out_dir = Path(flags.out_dir).expanduser()
    saved = ModelFolder.open(out_dir).settings.values() if has_weights(out_dir) else {}
    settings, devices = Settings.from_values(saved, *layers), DeviceConfig.from_values(given.values)
    data = DataFolder.open(Path(flags.data_dir).expanduser())

    from nmt_nas.training.devices import Devices

    opened = Devices.open(devices)

    from squad.run import train

    split = "holdout" if settings.batches.holdout_share else "dev"
    print_json(train(data, out_dir, settings, opened).summary(split))


COMMAND = Command("train", "Train one reader.", run, (Flags, DeviceConfig), Settings.GROUPS)
