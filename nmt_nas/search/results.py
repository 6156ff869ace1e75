"""results.csv, and the ranked table for the terminal."""

from collections.abc import Sequence
from pathlib import Path

from nmt_nas.files import csv_line, write_lines
from nmt_nas.search.store import Run, Store

RESULTS_FILE = "results.csv"
_COLUMNS = (
    *("id", "architecture", "seed", "state", "steps"),
    *("score", "reward", "parameters", "seconds", "finished"),
)


class ResultsFile:
    """A row for each finished run. It is rebuilt from the store when a study starts or resumes."""

    def __init__(self, folder: Path, store: Store, metrics: Sequence[str]) -> None:
        self._path, self._store, self._metrics = folder / RESULTS_FILE, store, metrics
        ended = (run for run in store.runs() if run.has_ended)
        rows = map(self._row, sorted(ended, key=lambda run: run.finished or ""))
        write_lines(self._path, [csv_line([*_COLUMNS, *metrics]), *map(csv_line, rows)])

    def append(self, run: Run) -> None:
        with self._path.open("a", encoding="utf-8", newline="\n") as file:
            file.write(f"{csv_line(self._row(run))}\n")

    def _row(self, run: Run) -> list[object]:
        scores = self._store.metrics(run)
        return [*(getattr(run, column) for column in _COLUMNS), *map(scores.get, self._metrics)]


def ranked_table(ranking: Sequence[Run], metric: str, top: int = 10) -> str:
    """The best `top` children, and every baseline in its place among them."""
    heading = f"dev {metric}"
    lines = [f"rank  {heading}  parameters  architecture"]
    rank = 0
    for run in ranking:
        rank += not run.is_baseline
        if run.is_baseline or rank <= top:
            label = "base" if run.is_baseline else rank
            score = f"{run.score:{len(heading)}.2f}"
            lines.append(f"{label:>4}  {score}  {run.parameters:10,}  {run.architecture}")
    return "\n".join(lines)
