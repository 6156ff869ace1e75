"""results.csv, front.csv, and what a search prints at its end."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nmt_nas.files import csv_line, write_lines
from nmt_nas.search.runs import Run
from nmt_nas.search.standings import Standing, Standings
from nmt_nas.search.store import Store

RESULTS_FILE = "results.csv"
FRONT_FILE = "front.csv"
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


class Step(NamedTuple):
    """A command that is suggested."""

    purpose: str  # With its cost.
    command: str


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


def write_front(folder: Path, standings: Standings) -> None:
    """Writes the front of quality against decoding time, if the study knows its latencies."""
    if not (front := standings.front):
        return
    rows: list[list[object]] = [
        ["id", "architecture", "latency_ms", "parameters", "seeds", front[0].metric.name]
    ]
    for one in front:
        size = [one.latency_ms, one.footprint.parameters]
        rows.append([one.run.id, one.run.architecture, *size, len(one.scores), one.score])
    write_lines(folder / FRONT_FILE, map(csv_line, rows))


def ranked_table(standings: Standings, top: int = 10) -> str:
    """Lists the best `top` children of the last round, its baselines, and its front."""
    leader = standings.ranking[0]
    last_round = [one for one in standings.ranking if one.round_index == leader.round_index]
    heading = f"dev {leader.metric.name}"
    front = standings.front

    def line(label: object, one: Standing) -> str:
        figures = f"{one.shown:>{len(heading)}}  {one.footprint.parameters:10,}"
        if front:
            figures += f"  {one.latency_ms:10.1f}  {len(one.scores):5}  {one.run.id:5}"
        return f"{label:>4}  {figures}  {one.run.architecture}"

    more_headings = "  latency_ms  seeds  child" if front else ""
    lines = [f"rank  {heading}  parameters{more_headings}  architecture"]
    rank = 0
    for one in last_round:
        if one.run.is_baseline:
            lines.append(line("base", one))
            continue
        rank += 1
        if rank <= top or one in front:
            lines.append(line(rank, one))
    if len(front) > 1:
        ids = ", ".join(str(one.run.id) for one in front)
        lines.append(f"The front, from the quickest child to the best: {ids}.")
    return "\n".join(lines)
