"""The `nmt-nas` binary."""

import sys
from collections.abc import Sequence

from nmt_nas import api
from nmt_nas.cli.app import run_binary
from nmt_nas.commands import auto, describe, prepare, serve, studies, translation

COMMANDS = [
    auto.COMMAND,
    prepare.COMMAND,
    *studies.commands(api.STUDIES),
    translation.train_command(api.MODELS),
    translation.translate_command(api.MODELS),
    translation.evaluate_command(api.MODELS),
    describe.COMMAND,
    translation.export_command(api.MODELS),
    serve.command(api.NMT_NAS),
]


def main(arguments: Sequence[str] | None = None) -> int:
    return run_binary(api.NMT_NAS.name, COMMANDS, arguments)


if __name__ == "__main__":
    sys.exit(main())
