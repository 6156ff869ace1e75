"""The `transga` binary. Its data folders come from `nmt-nas prepare`."""

import sys
from collections.abc import Sequence

from nmt_nas.cli.app import run_binary
from nmt_nas.commands import evaluate, export, train, translate
from transga import describe
from transga.api import STUDIES
from transga.config import TransformerSettings

COMMANDS = [
    *STUDIES.commands,
    *(module.command(TransformerSettings) for module in (train, translate, evaluate)),
    describe.COMMAND,
    export.command(TransformerSettings),
]


def main(arguments: Sequence[str] | None = None) -> int:
    return run_binary("transga", COMMANDS, arguments, presets="transga")


if __name__ == "__main__":
    sys.exit(main())
