"""The `transga` binary. Its data folders come from `nmt-nas prepare`."""

import sys
from collections.abc import Sequence

from nmt_nas.cli.app import run_binary
from nmt_nas.commands import serve, studies, translation
from transga import api, describe
from transga.binary import TRANSGA

COMMANDS = [
    *studies.commands(api.STUDIES),
    translation.train_command(api.MODELS),
    translation.translate_command(api.MODELS),
    translation.evaluate_command(api.MODELS),
    describe.COMMAND,
    translation.export_command(api.MODELS),
    serve.command(TRANSGA),
]


def main(arguments: Sequence[str] | None = None) -> int:
    return run_binary(TRANSGA.name, COMMANDS, arguments)


if __name__ == "__main__":
    sys.exit(main())
