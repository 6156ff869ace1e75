"""The commands `search`, `compare` and `report` of every binary."""

import logging
from pathlib import Path

from nmt_nas.api.studies import Studies
from nmt_nas.api.suggestions import Suggestions
from nmt_nas.cli.app import Command
from nmt_nas.search.results import ranked_table
from nmt_nas.settings import Values

_log = logging.getLogger(__name__)


def commands(studies: Studies) -> list[Command]:
    binary = studies.binary

    def search(keywords: Values) -> None:
        out_dir = binary.read("search", keywords).values.get("out_dir", "")
        studies.search(**keywords)
        suggestions = Suggestions(binary, Path(out_dir).expanduser())
        print(ranked_table(suggestions.standings))
        _log.info("%s", " ".join(suggestions.finding.sentences))
        for step in suggestions.next_steps():
            _log.info("%s\n  %s", step.purpose, step.command)

    def compare(keywords: Values) -> None:
        rows = studies.compare(**keywords)

        from nmt_nas.search.compare.table import as_text  # SciPy is slow to import.

        print(as_text(rows))

    def report(keywords: Values) -> None:
        print(studies.report(**keywords))

    return [
        binary.command("search", "Search for an architecture, or resume a study.", search),
        binary.command(
            "compare", "Retrain finalists and baselines on fresh seeds, and give verdicts.", compare
        ),
        binary.command("report", "Write a study's report as one HTML page.", report),
    ]
