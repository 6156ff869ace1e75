"""The `squad-nas` binary."""

import sys
from collections.abc import Sequence

from nmt_nas.cli.app import run_binary
from nmt_nas.commands import serve, studies
from squad import api, commands
from squad.binary import SQUAD_NAS

COMMANDS = [
    commands.PREPARE,
    *studies.commands(api.STUDIES),
    *commands.FOR_READERS,
    serve.command(SQUAD_NAS),
]


def main(arguments: Sequence[str] | None = None) -> int:
    return run_binary(SQUAD_NAS.name, COMMANDS, arguments)


if __name__ == "__main__":
    sys.exit(main())
