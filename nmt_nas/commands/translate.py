"""nmt-nas translate."""

import dataclasses
import functools
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, cast

from nmt_nas.cli.app import Command
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.files import output_stream
from nmt_nas.models.gnmt.config import Settings
from nmt_nas.settings import Config, Values, setting
from nmt_nas.text.lines import line_groups, read_line_groups
from nmt_nas.training.config import DeviceConfig
from nmt_nas.tutorial.folder import open_model_folder

if TYPE_CHECKING:
    from nmt_nas.translation.translator import Translator


@dataclasses.dataclass(frozen=True)
class InputFlags(Config):
    """Model and input"""

    model_dir: str = setting("", "A folder from `train`, or the tutorial's out_dir.")
    input_file: str = setting("", "Source sentences, one a line. Default: standard input.")
    tokenized: bool = setting(False, "Text is tokens between spaces. Default: as in `prepare`.")


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Output"""

    output_file: str = setting("", "Where to write. Default: standard output.")


def load_translator(kind: type[Settings], values: Values) -> "Translator":
    model_dir = Path(values["model_dir"]).expanduser()
    decoding = kind.decoding_group().pick(values)
    # So that a flag error does not wait for TensorFlow.
    kind.from_values(open_model_folder(model_dir, kind).settings.values(), decoding)

    from nmt_nas.training.devices import Devices
    from nmt_nas.translation.translator import Translator

    Devices.local(DeviceConfig.from_values(values), quiet=True)
    return Translator(model_dir, values.get("tokenized"), kind=kind, **decoding)


def input_groups(input_file: str) -> Iterator[list[str]]:
    if input_file:
        return read_line_groups(Path(input_file).expanduser())
    return line_groups(cast(io.BufferedIOBase, sys.stdin.buffer), "standard input")


def run(kind: type[Settings], given: Given, parser: Parser) -> None:
    inputs, flags = InputFlags.from_values(given.values), Flags.from_values(given.values)
    inputs.require("model_dir")
    with output_stream(flags.output_file, inputs.input_file, inputs.model_dir) as output:
        translator = load_translator(kind, given.values)
        for group in input_groups(inputs.input_file):
            output.write("".join(f"{line}\n" for line in translator.translate(group)).encode())
            output.flush()


def command(kind: type[Settings]) -> Command:
    groups = (InputFlags, Flags, kind.decoding_group(), DeviceConfig)
    return Command(
        "translate", "Translate text with a model.", functools.partial(run, kind), groups
    )
