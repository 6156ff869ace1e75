"""The command `serve`, which is the same in every binary."""

from nmt_nas.api import serving
from nmt_nas.api.binary import Binary
from nmt_nas.cli.app import Command
from nmt_nas.settings import Values


def command(binary: Binary) -> Command:
    def run(keywords: Values) -> None:
        serving.serve(binary.read("serve", keywords).values)

    return binary.command("serve", "Serve an export over HTTP, as TensorFlow Serving does.", run)
