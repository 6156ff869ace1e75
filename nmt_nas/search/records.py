"""The tables of study.db that hold a race's heats, and each run's footprint and samples."""

import json
import sqlite3
from typing import Any, NamedTuple

from nmt_nas.limits import Footprint
from nmt_nas.scores import Sample, Scores
from nmt_nas.search.runs import Run
from nmt_nas.search.task import Outcome, State

TABLES = ("heats", "footprints", "samples")


class Heat(NamedTuple):
    steps: int
    seconds: float
    scores: Scores  # None, if it diverged.


class Records:
    """A study of version 1 or 2 lacks these tables until it resumes, and reads as empty here."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database

    def add_heat(self, run: Run, round_index: int, seed: int, outcome: Outcome) -> None:
        scores = dict(outcome.metrics) if outcome.state is State.COMPLETE else {}
        row = (run.id, round_index, seed, outcome.steps, outcome.seconds, json.dumps(scores))
        self._db.execute("INSERT INTO heats VALUES (?, ?, ?, ?, ?, ?)", row)
        if seed == run.seed:
            self.save_samples(run, outcome)

    def heats(self, round_index: int) -> dict[tuple[int, int], Heat]:
        """Gives them by their run's id and their seed."""
        return {
            (run_id, seed): Heat(steps, seconds, json.loads(scores))
            for run_id, own_round, seed, steps, seconds, scores in self._rows("heats")
            if own_round == round_index
        }

    def save_footprint(self, run: Run, footprint: Footprint) -> None:
        row = (run.id, footprint.parameters, footprint.latency_ms, footprint.description)
        self._db.execute("REPLACE INTO footprints VALUES (?, ?, ?, ?)", row)

    def footprints(self) -> dict[int, Footprint]:
        """Gives, by each run's id, that of its model at the final budget."""
        return {run_id: Footprint(*fields) for run_id, *fields in self._rows("footprints")}

    def save_samples(self, run: Run, outcome: Outcome) -> None:
        if outcome.samples:
            row = (run.id, json.dumps(outcome.samples))
            self._db.execute("REPLACE INTO samples VALUES (?, ?)", row)

    def samples(self, run: Run) -> list[Sample]:
        found = dict(self._rows("samples")).get(run.id, "[]")
        return [Sample(*fields) for fields in json.loads(found)]

    def _rows(self, table: str) -> list[Any]:
        exists = self._db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchone()
        return self._db.execute(f"SELECT * FROM {table}").fetchall() if exists else []
