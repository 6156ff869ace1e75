"""nmt-nas export."""

import dataclasses
import functools
from pathlib import Path

from nmt_nas.cli.app import Command, print_json
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.models.gnmt.config import Settings
from nmt_nas.settings import Config, setting
from nmt_nas.tutorial.folder import open_model_folder


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Folders"""

    model_dir: str = setting("", "A folder from `train`, or the tutorial's out_dir.")
    export_dir: str = setting("", "Gets a new numbered version, as TensorFlow Serving expects.")


def run(kind: type[Settings], given: Given, parser: Parser) -> None:
    flags = Flags.from_values(given.values)
    flags.require("model_dir", "export_dir")
    folder = open_model_folder(Path(flags.model_dir).expanduser(), kind)
    settings = folder.settings.with_decoding(kind.decoding_group().pick(given.values))

    from nmt_nas.translation.export import export

    print_json(export(folder, settings, Path(flags.export_dir).expanduser()))


def command(kind: type[Settings]) -> Command:
    groups = (Flags, kind.decoding_group())
    return Command("export", "Write a model as a SavedModel.", functools.partial(run, kind), groups)
