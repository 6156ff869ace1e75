"""The `nmt-nas` binary."""

import sys
from collections.abc import Sequence

from nmt_nas.api import STUDIES
from nmt_nas.cli.app import run_binary
from nmt_nas.commands import describe, evaluate, export, prepare, train, translate
from nmt_nas.models.gnmt.config import Settings

COMMANDS = [
    prepare.COMMAND,
    *STUDIES.commands,
    *(module.command(Settings) for module in (train, translate, evaluate)),
    describe.COMMAND,
    export.command(Settings),
]


def main(arguments: Sequence[str] | None = None) -> int:
    return run_binary("nmt-nas", COMMANDS, arguments)


if __name__ == "__main__":
    sys.exit(main())
