"""Sets one trained model's engines side by side, and puts its server under load."""

import dataclasses
import json
import logging
import sys
from pathlib import Path

from benchmarks.serving import engines, load
from nmt_nas.cli.app import Command, exit_status, print_json
from nmt_nas.cli.flags import FlagGroups
from nmt_nas.cli.parser import Parser
from nmt_nas.files import write_lines
from nmt_nas.runtime import describe_machine
from nmt_nas.settings import Config, Values, setting
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.devices import Devices

PARTS = {"lines": engines.agreement, "speed": engines.speeds, "load": load.under_load}


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Benchmark"""

    model_dir: str = setting("", "A model that was trained with --engine=ctranslate2.")
    data_dir: str = setting("", "Its data. Lines are compared on the test set, and timed on dev.")
    part: str = setting("speed", "What to measure.", choices=tuple(PARTS))
    work_dir: str = setting("runs/serving", "Keeps the exports.")
    results_file: str = setting("benchmarks/results/serving.json", "Each part replaces its entry.")


PARSER = Parser(lambda: FlagGroups((Flags,)))


def run(keywords: Values) -> None:
    flags = Flags.from_values(PARSER.read(keywords).values)
    flags.require("model_dir", "data_dir")
    Devices.local(DeviceConfig(num_gpus=0))
    logging.disable(logging.INFO)
    data = DataFolder.open(Path(flags.data_dir))
    found = PARTS[flags.part](engines.Model(Path(flags.model_dir), data, Path(flags.work_dir)))
    print_json(found)
    path = Path(flags.results_file)
    results = json.loads(path.read_text()) if path.exists() else {}
    results[flags.part] = {"machine": describe_machine(), **found}
    write_lines(path, [json.dumps(results, indent=2)])


if __name__ == "__main__":
    command = Command("benchmarks.serving", "Engines and the server.", PARSER, run)
    sys.exit(exit_status(lambda: command.main("python -m", sys.argv[1:])))
