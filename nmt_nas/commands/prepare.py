"""nmt-nas prepare."""

import dataclasses
from pathlib import Path

from nmt_nas.cli.app import Command, print_json
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.settings import Config, setting
from nmt_nas.text.config import TextConfig
from nmt_nas.text.preparation import PrepareConfig, prepare


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Output"""

    data_dir: str = setting("", "The data folder to make.")


def run(given: Given, parser: Parser) -> None:
    flags = Flags.from_values(given.values)
    flags.require("data_dir")
    text, corpus = TextConfig.from_values(given.values), PrepareConfig.from_values(given.values)
    print_json(prepare(Path(flags.data_dir).expanduser(), text, corpus))


COMMAND = Command(
    "prepare", "Turn parallel text into a data folder.", run, (Flags, TextConfig, PrepareConfig)
)
