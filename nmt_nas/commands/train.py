"""nmt-nas train."""

import dataclasses
from pathlib import Path

from nmt_nas.cli.app import Command, print_json
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.commands.search import with_winner
from nmt_nas.seq2seq.config import Settings
from nmt_nas.seq2seq.model_folder import ModelFolder, has_weights
from nmt_nas.seq2seq.tutorial_folder import open_model_folder
from nmt_nas.settings import Config, merge, setting
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.training.config import DeviceConfig


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Folders"""

    data_dir: str = setting("", "A folder from `prepare`. With --from_study, the study's.")
    out_dir: str = setting("", "The model folder to make, or to resume.")
    from_study: str = setting("", "Train this study's winner, instead of naming an architecture.")
    init_from: str = setting("", "A model folder to fine-tune, with a fresh schedule.")


def run(given: Given, parser: Parser) -> None:
    layers = given.layers
    if study_dir := given.values.get("from_study"):
        layers = with_winner(study_dir, given, parser, "nmt-nas", ("cell", "attention_program"))
    flags = Flags.from_values(merge(layers))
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


COMMAND = Command("train", "Train one architecture.", run, (Flags, DeviceConfig), Settings.GROUPS)
