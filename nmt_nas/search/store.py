"""study.db: the one record of a study. Only its driver writes to it."""

import contextlib
import dataclasses
import datetime
import io
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from nmt_nas import plugins
from nmt_nas.errors import InputError, RunError
from nmt_nas.files import check_version, read_arrays, replacing
from nmt_nas.search.strategies.base import Proposal, StrategyState
from nmt_nas.search.task import AttentionMap, Candidate, Outcome
from nmt_nas.settings import Values

STUDY_FILE = "study.db"
FORMAT_VERSION = 1
_FROM_OUTCOME = ("state", "steps", "parameters", "cause", "step_seconds")

# Even reading a killed study writes, to recover its log. These errors are no sign of damage.
_DISK_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")
_SCHEMA = f"""
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, cache_key TEXT NOT NULL UNIQUE, architecture TEXT NOT NULL,
    candidate TEXT NOT NULL, is_baseline INTEGER NOT NULL, seed INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued', steps INTEGER, score REAL, reward REAL,
    parameters INTEGER, seconds REAL, finished TEXT, cause TEXT, step_seconds REAL, minute REAL
);
CREATE TABLE scores (
    run INTEGER NOT NULL REFERENCES runs, steps INTEGER NOT NULL, metric TEXT NOT NULL,
    value REAL NOT NULL, PRIMARY KEY (run, steps, metric)
);
CREATE TABLE attention (run INTEGER PRIMARY KEY REFERENCES runs, map TEXT NOT NULL);
CREATE TABLE proposals (
    id INTEGER PRIMARY KEY, architecture TEXT NOT NULL, notes TEXT NOT NULL,
    run INTEGER NOT NULL REFERENCES runs, told INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX proposals_by_run ON proposals (run, told);
CREATE TABLE strategy (name TEXT PRIMARY KEY, value BLOB NOT NULL);
"""


@dataclasses.dataclass(frozen=True)
class Run:
    """A child or a baseline: queued, running, complete, stopped, diverged or failed."""

    id: int
    cache_key: str
    architecture: str
    candidate: Candidate
    is_baseline: bool
    seed: int
    state: str
    steps: int | None
    score: float | None
    reward: float | None
    parameters: int | None
    seconds: float | None
    finished: str | None
    cause: str | None
    step_seconds: float | None
    minute: float | None  # At which it finished, counting only the time that the study has run.

    @property
    def has_ended(self) -> bool:
        """For good. A run that failed gets another go when its study resumes."""
        return self.state in ("complete", "stopped", "diverged")

    @property
    def is_child(self) -> bool:
        """Whether it counts towards --max_children: one that the space rejected does not."""
        return not self.is_baseline and not (self.state == "stopped" and not self.parameters)


def _disk_error(folder: Path, error: Exception) -> RunError:
    return RunError(
        f"Cannot write {folder / STUDY_FILE}: {error}. If the disk is full, make room and "
        "run the same command."
    )


@contextlib.contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise _disk_error(folder, error) from None


class Store:
    def __init__(self, folder: Path) -> None:
        path = folder / STUDY_FILE
        if not path.is_file():
            raise InputError(f"{folder} is not a study: it has no {STUDY_FILE}.")
        self._folder, self._db = folder, sqlite3.connect(path, timeout=60)
        self._saved_arrays: dict[str, np.ndarray] | None = None
        try:
            check_version(path, self._value("PRAGMA user_version"), FORMAT_VERSION)
            self.settings()
            self._runs("LIMIT 1")
        except (sqlite3.DatabaseError, TypeError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(_DISK_ERRORS):
                raise _disk_error(folder, error) from None
            raise InputError(f"{path} is damaged, or is not a study: {error}.") from None

    @classmethod
    @contextlib.contextmanager
    def for_driver(cls, folder: Path) -> Iterator[Self]:
        """Opens or creates it, for writing."""
        if not (folder / STUDY_FILE).exists():
            with _writing(folder), replacing(folder / STUDY_FILE) as partial:
                partial.write_bytes(b"")
                with contextlib.closing(sqlite3.connect(partial)) as database:
                    database.executescript(_SCHEMA)
        with _writing(folder), cls(folder) as store:
            # With a write-ahead log, a commit is still atomic and need not wait for the disk.
            store._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            try:
                yield store
            finally:  # Back to one file, which can be read from a read-only folder.
                with contextlib.suppress(sqlite3.OperationalError):
                    store._db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._db.close()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Every write belongs inside one."""
        with self._db:
            yield

    def clear(self) -> None:
        for table in ("scores", "attention", "proposals", "runs", "strategy", "settings"):
            self._db.execute(f"DELETE FROM {table}")

    def settings(self) -> dict[str, Any]:
        return {name: json.loads(text) for name, text in self._db.execute("SELECT * FROM settings")}

    def usable_settings(self) -> dict[str, Any]:
        """Having checked that the plugins which they name are loaded."""
        settings = self.settings()
        plugins.require(settings.get("plugins", {}), self._folder)
        return settings

    def save_settings(self, values: Values) -> None:
        rows = [(name, json.dumps(value)) for name, value in values.items()]
        self._db.executemany("REPLACE INTO settings VALUES (?, ?)", rows)

    def add_run(
        self, key: str, architecture: str, candidate: Candidate, is_baseline: bool, seed: int
    ) -> Run:
        self._db.execute(
            "INSERT INTO runs (cache_key, architecture, candidate, is_baseline, seed) "
            "VALUES (?, ?, ?, ?, ?)",
            (key, architecture, json.dumps(candidate), is_baseline, seed),
        )
        return self._runs("WHERE cache_key = ?", key)[0]

    def find_run(self, key: str) -> Run | None:
        return next(iter(self._runs("WHERE cache_key = ?", key)), None)

    def set_state(self, run: Run, state: str) -> None:
        self._db.execute("UPDATE runs SET state = ? WHERE id = ?", (state, run.id))

    def finish_run(
        self, run: Run, outcome: Outcome, score: float | None, reward: float | None, minute: float
    ) -> Run:
        fields = {name: getattr(outcome, name) for name in _FROM_OUTCOME}
        fields |= {"score": score, "reward": reward, "seconds": round(outcome.seconds, 2)}
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
        fields |= {"finished": now, "minute": minute}
        assignments = ", ".join(f"{name} = :{name}" for name in fields)
        self._db.execute(f"UPDATE runs SET {assignments} WHERE id = :id", {**fields, "id": run.id})
        for steps, scores in {**outcome.at_hurdles, outcome.steps: outcome.metrics}.items():
            rows = [(run.id, steps, name, float(value)) for name, value in scores.items()]
            self._db.executemany("REPLACE INTO scores VALUES (?, ?, ?, ?)", rows)
        if outcome.attention:
            row = (run.id, json.dumps(outcome.attention))
            self._db.execute("REPLACE INTO attention VALUES (?, ?)", row)
        return self._runs("WHERE id = ?", run.id)[0]

    def runs(self) -> list[Run]:
        return self._runs("ORDER BY id")

    def ranking(self) -> list[Run]:
        """Complete runs, baselines included, best first."""
        return self._runs("WHERE state = 'complete' ORDER BY reward DESC, id")

    def winner(self) -> Run | None:
        """The best run that was proposed. It is a baseline only if the strategy found that too."""
        proposed = "state = 'complete' AND id IN (SELECT run FROM proposals)"
        return next(iter(self._runs(f"WHERE {proposed} ORDER BY reward DESC, id LIMIT 1")), None)

    def metrics(self, run: Run) -> dict[str, float]:
        query = "SELECT metric, value FROM scores WHERE run = ? AND steps = ?"
        return dict(self._db.execute(query, (run.id, run.steps)))

    def latest_scores(self, steps: int, metric: str, count: int) -> list[float]:
        query = (
            "SELECT value FROM scores WHERE steps = ? AND metric = ? ORDER BY rowid DESC LIMIT ?"
        )
        return [value for (value,) in self._db.execute(query, (steps, metric, count))]

    def lowest_reward_past(self, steps: int) -> float | None:
        """Among the children that were scored after more than `steps`."""
        query = (
            "SELECT min(reward) FROM runs WHERE steps > ? AND score NOT NULL AND NOT is_baseline"
        )
        return self._db.execute(query, (steps,)).fetchone()[0]

    def attention(self, run: Run) -> AttentionMap | None:
        row = self._db.execute("SELECT map FROM attention WHERE run = ?", (run.id,)).fetchone()
        return AttentionMap(*json.loads(row[0])) if row else None

    def add_proposal(self, proposal: Proposal, run: Run) -> None:
        self._db.execute(
            "INSERT INTO proposals (id, architecture, notes, run) VALUES (?, ?, ?, ?)",
            (proposal.id, proposal.architecture, json.dumps(proposal.notes), run.id),
        )

    def proposals(self) -> list[tuple[Proposal, int]]:
        """Each with the id of its run."""
        rows = self._db.execute("SELECT id, architecture, notes, run FROM proposals ORDER BY id")
        return [(Proposal(n, text, json.loads(notes)), run) for n, text, notes, run in rows]

    def count_proposals(self) -> int:
        return self._value("SELECT count(*) FROM proposals")

    def count_untold(self) -> int:
        return self._value("SELECT count(*) FROM proposals WHERE told = 0")

    def take_untold(self, run: Run) -> list[Proposal]:
        """Marks a run's waiting proposals told. Save the strategy in the same transaction."""
        untold = "WHERE run = ? AND told = 0"
        query = f"SELECT id, architecture, notes FROM proposals {untold} ORDER BY id"
        rows = self._db.execute(query, (run.id,)).fetchall()
        self._db.execute(f"UPDATE proposals SET told = 1 {untold}", (run.id,))
        return [Proposal(number, text, json.loads(notes)) for number, text, notes in rows]

    def save_strategy(self, state: StrategyState) -> None:
        rows: list[tuple[str, bytes]] = [("values", json.dumps(state.values).encode())]
        if state.arrays is not self._saved_arrays:  # They change only when the strategy learns.
            buffer = io.BytesIO()
            np.savez(buffer, **state.arrays)
            rows.append(("arrays", buffer.getvalue()))
            self._saved_arrays = state.arrays
        self._db.executemany("REPLACE INTO strategy VALUES (?, ?)", rows)

    def strategy_state(self) -> StrategyState | None:
        saved = dict(self._db.execute("SELECT * FROM strategy"))
        if not saved:
            return None
        arrays = read_arrays(io.BytesIO(saved["arrays"]), self._folder / STUDY_FILE)
        return StrategyState(json.loads(saved["values"]), arrays)

    def _value(self, query: str) -> int:
        return int(self._db.execute(query).fetchone()[0])

    def _runs(self, clause: str, *parameters: object) -> list[Run]:
        rows = self._db.execute(f"SELECT * FROM runs {clause}", parameters)
        return [
            dataclasses.replace(Run(*row), candidate=json.loads(row[3]), is_baseline=bool(row[4]))
            for row in rows
        ]
