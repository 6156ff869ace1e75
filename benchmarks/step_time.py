"""Times a training step, after warm-up. It takes the model flags of `nmt-nas train`.

python benchmarks/step_time.py --preset=multi30k --data_dir=runs/tok
"""

import dataclasses
import itertools
import platform
import re
import sys
from pathlib import Path

from nmt_nas.__main__ import COMMANDS
from nmt_nas.cli.app import Command, exit_status, print_json, run_command
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.seq2seq.config import Settings
from nmt_nas.seq2seq.run import TranslationRun
from nmt_nas.seq2seq.sides import load_training_data
from nmt_nas.settings import Config, setting
from nmt_nas.text.data_folder import DataFolder


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Timing"""

    data_dir: str = setting("", "A folder from `nmt-nas prepare`.")
    untimed_steps: int = setting(20, "Steps that warm up.", at_least=1)
    timed_steps: int = setting(40, "Steps that count.", at_least=1)


def processor() -> str:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return name[1] if name else platform.processor()


def time_steps(given: Given, parser: Parser) -> None:
    flags = Flags.from_values(given.values)
    flags.require("data_dir")
    steps = {"num_train_steps": flags.untimed_steps + flags.timed_steps}
    settings = Settings.from_values(*given.layers, steps)
    run = TranslationRun(
        settings, load_training_data(DataFolder.open(Path(flags.data_dir)), settings)
    )
    reports = list(itertools.islice(run.trainer.run(run.batches_from), flags.untimed_steps, None))
    seconds = sum(report.seconds for report in reports)
    print_json(
        {
            "seconds_a_step": round(seconds / len(reports), 4),
            "words_a_second": round(sum(report.words for report in reports) / seconds),
            "processor": processor(),
        }
    )


if __name__ == "__main__":
    command = Command("step_time", "Time a training step.", time_steps, (Flags,), Settings.GROUPS)
    sys.exit(exit_status(lambda: run_command("python", command, sys.argv[1:], COMMANDS)))
