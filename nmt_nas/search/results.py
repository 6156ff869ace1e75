"""results.csv, and the ranked table for the terminal."""

from collections.abc import Sequence
from pathlib import Path

from nmt_nas.files import csv_line, write_lines
from nmt_nas.search.runs import Run
from nmt_nas.search.store import Store

RESULTS_FILE = "results.csv"
_COLUMNS = (
    "id",
    "architecture",
    "seed",
    "state",
    "steps",
    "score",
    "reward",
    "parameters",
    "seconds",
    "finished",
)


class ResultsFile:
    """Has a row for each finished run. It is rebuilt from the store when a study resumes."""

    def __init__(self, folder: Path, store: Store, metrics: Sequence[str]) -> None:
        self._path = folder / RESULTS_FILE
        self._store = store
        self._metrics = metrics
        ended = [run for run in store.runs() if run.state.is_final]
        ended.sort(key=lambda run: run.finished or "")
        write_lines(self._path, [csv_line([*_COLUMNS, *metrics]), *map(self._line, ended)])

    def append(self, run: Run) -> None:
        with self._path.open("a", encoding="utf-8", newline="\n") as file:
            file.write(f"{self._line(run)}\n")

    def _line(self, run: Run) -> str:
        scores = self._store.metrics(run)
        fields = [getattr(run, column) for column in _COLUMNS]
        return csv_line([*fields, *map(scores.get, self._metrics)])


def ranked_table(ranking: Sequence[Run], metric: str, top: int = 10) -> str:
    """Lists the best `top` children, and every baseline in its place among them."""
    heading = f"dev {metric}"
    lines = [f"rank  {heading}  parameters  architecture"]
    rank = 0
    for run in ranking:
        if not run.is_baseline:
            rank += 1
        if run.is_baseline or rank <= top:
            label = "base" if run.is_baseline else rank
            score = f"{run.score:{len(heading)}.2f}"
            lines.append(f"{label:>4}  {score}  {run.parameters:10,}  {run.architecture}")
    return "\n".join(lines)
