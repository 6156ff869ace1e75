"""nmt-nas prepare."""

from nmt_nas import api
from nmt_nas.cli.app import print_json
from nmt_nas.settings import Values


def run(keywords: Values) -> None:
    print_json(api.prepare(**keywords).summary)


COMMAND = api.NMT_NAS.command("prepare", "Turn parallel text into a data folder.", run)
