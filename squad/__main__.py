"""The `squad-nas` binary."""

import sys
from collections.abc import Sequence

from nmt_nas.cli.app import run_binary
from squad.api import STUDIES
from squad.commands import describe, evaluate, export, predict, prepare, train

COMMANDS = [
    prepare.COMMAND,
    *STUDIES.commands,
    *(module.COMMAND for module in (train, predict, evaluate, describe, export)),
]


def main(arguments: Sequence[str] | None = None) -> int:
    return run_binary("squad-nas", COMMANDS, arguments, presets="squad")


if __name__ == "__main__":
    sys.exit(main())
