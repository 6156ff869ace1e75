"""nmt-nas auto."""

from nmt_nas import api
from nmt_nas.settings import Values


def run(keywords: Values) -> None:
    print(api.auto(**keywords).text)


COMMAND = api.NMT_NAS.command(
    "auto", "Make the best model of a corpus that a given time allows, ready to serve.", run
)
