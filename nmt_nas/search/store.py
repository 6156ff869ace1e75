"""study.db: the one record of a study. Only its driver writes to it."""

import contextlib
import dataclasses
import datetime
import enum
import io
import json
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from nmt_nas.errors import InputError, RunError
from nmt_nas.files import read_arrays, replacing
from nmt_nas.network_disks import network_disk_of
from nmt_nas.scores import AttentionMap
from nmt_nas.search import records
from nmt_nas.search.runs import Run
from nmt_nas.search.strategies.base import Proposal, StrategyState
from nmt_nas.search.study_format import FORMAT, SCHEMA, SCHEMA_SINCE_VERSION_3, STUDY_FILE
from nmt_nas.search.task import Outcome, State
from nmt_nas.settings import Values
from nmt_nas.spaces.candidate import Candidate

# Even reading a killed study writes, to recover its log. These errors are no sign of damage.
_DISK_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")
# With a write-ahead log, a commit is still atomic and need not wait for the disk.
_ON_A_LOCAL_DISK = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL"
# That log's index is in shared memory, which a reader on another machine would not see.
_ON_A_NETWORK = "PRAGMA journal_mode = DELETE; PRAGMA synchronous = FULL"


class Told(enum.IntEnum):
    """What the strategy has heard of a proposal."""

    NOTHING = 0
    OUTCOME = 1
    FAILURE_BEING_RETRIED = 2


class Store:
    """Every write belongs inside `transaction`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / STUDY_FILE
        if not self._path.is_file():
            raise InputError(f"{folder} is not a study: it has no {STUDY_FILE}.")
        self._db = sqlite3.connect(self._path, timeout=60)
        self.records = records.Records(self._db)
        self._saved_arrays: dict[str, np.ndarray] | None = None
        try:
            self.settings()
            self._runs("LIMIT 1")
        except (sqlite3.DatabaseError, TypeError, KeyError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(_DISK_ERRORS):
                raise _disk_error(folder, error) from None
            raise InputError(f"{self._path} is damaged, or is not a study: {error}.") from None

    @classmethod
    @contextlib.contextmanager
    def for_driver(cls, folder: Path) -> Iterator[Self]:
        """Opens or creates it, for writing."""
        if not (folder / STUDY_FILE).exists():
            with _writing(folder), replacing(folder / STUDY_FILE) as partial:
                partial.write_bytes(b"")
                with contextlib.closing(sqlite3.connect(partial)) as database:
                    database.executescript(f"PRAGMA user_version = {FORMAT.version}; {SCHEMA}")
        with _writing(folder), cls(folder) as store:
            store._db.executescript(_ON_A_NETWORK if network_disk_of(folder) else _ON_A_LOCAL_DISK)
            store._db.executescript(SCHEMA_SINCE_VERSION_3)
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
        with self._db:
            yield

    def clear(self) -> None:
        of_runs = ("scores", "attention", "proposals", *records.TABLES)
        for table in (*of_runs, "runs", "strategy", "settings"):
            self._db.execute(f"DELETE FROM {table}")

    def settings(self) -> dict[str, Any]:
        """Gives them as the current version has them, whichever version the file is in."""
        version = self._value("PRAGMA user_version")
        rows = self._db.execute("SELECT * FROM settings")
        return FORMAT.upgrade({name: json.loads(text) for name, text in rows}, version, self._path)

    def save_settings(self, values: Values) -> None:
        """Adds to the saved settings, and brings a file of an older version up to date."""
        is_old = self._value("PRAGMA user_version") < FORMAT.version
        if is_old:
            values = {**self.settings(), **values}
        rows = [(name, json.dumps(value)) for name, value in values.items()]
        self._db.executemany("REPLACE INTO settings VALUES (?, ?)", rows)
        if is_old:
            self._db.execute(f"PRAGMA user_version = {FORMAT.version}")

    def add_run(
        self, key: str, architecture: str, candidate: Candidate, is_baseline: bool, seed: int
    ) -> Run:
        cursor = self._db.execute(
            "INSERT INTO runs (cache_key, architecture, candidate, is_baseline, seed) "
            "VALUES (?, ?, ?, ?, ?)",
            (key, architecture, candidate.to_json(), is_baseline, seed),
        )
        return self.run(cursor.lastrowid or 0)

    def set_state(self, run: Run, state: State) -> None:
        self._db.execute("UPDATE runs SET state = ? WHERE id = ?", (state, run.id))

    def queue_again(self, run: Run) -> None:
        """Queues a run that was cut off or failed. Whoever heard of a failure will hear again."""
        self.set_state(run, State.QUEUED)
        self._change_told(run, Told.OUTCOME, Told.FAILURE_BEING_RETRIED)

    def finish_run(
        self, run: Run, outcome: Outcome, score: float | None, reward: float | None, minute: float
    ) -> Run:
        fields = {
            "state": outcome.state,
            "steps": outcome.steps,
            "score": score,
            "reward": reward,
            "parameters": outcome.parameters,
            "seconds": round(outcome.seconds, 2),
            "finished": datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
            "cause": outcome.cause,
            "step_seconds": outcome.step_seconds,
            "minute": minute,
        }
        assignments = ", ".join(f"{name} = :{name}" for name in fields)
        self._db.execute(f"UPDATE runs SET {assignments} WHERE id = :id", {**fields, "id": run.id})
        for steps, scores in {**outcome.at_hurdles, outcome.steps: outcome.metrics}.items():
            rows = [(run.id, steps, name, float(value)) for name, value in scores.items()]
            self._db.executemany("REPLACE INTO scores VALUES (?, ?, ?, ?)", rows)
        if outcome.attention:
            row = (run.id, json.dumps(outcome.attention))
            self._db.execute("REPLACE INTO attention VALUES (?, ?)", row)
        self.records.save_samples(run, outcome)
        return self.run(run.id)

    def run(self, run_id: int) -> Run:
        return self._runs("WHERE id = ?", run_id)[0]

    def runs(self) -> list[Run]:
        return self._runs("ORDER BY id")

    def ranking(self) -> list[Run]:
        """Gives the complete runs, baselines included, best first."""
        return self._runs("WHERE state = ? ORDER BY reward DESC, id", State.COMPLETE)

    def proposed_ids(self) -> set[int]:
        """Gives those of the runs that a strategy has proposed."""
        return {run_id for (run_id,) in self._db.execute("SELECT run FROM proposals")}

    def metrics(self, run: Run) -> dict[str, float]:
        query = "SELECT metric, value FROM scores WHERE run = ? AND steps = ?"
        return dict(self._db.execute(query, (run.id, run.steps)))

    def latest_scores(self, steps: int, metric: str, count: int) -> list[float]:
        query = (
            "SELECT value FROM scores WHERE steps = ? AND metric = ? ORDER BY rowid DESC LIMIT ?"
        )
        return [value for (value,) in self._db.execute(query, (steps, metric, count))]

    def lowest_reward_past(self, steps: int) -> float | None:
        """Looks among the children that were scored after more than `steps`."""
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
        """Gives each with the id of its run."""
        rows = self._db.execute("SELECT id, architecture, notes, run FROM proposals ORDER BY id")
        return [(_proposal(*fields), run_id) for *fields, run_id in rows]

    def count_proposals(self) -> int:
        return self._value("SELECT count(*) FROM proposals")

    def count_untold(self) -> int:
        return self._value("SELECT count(*) FROM proposals WHERE told = ?", Told.NOTHING)

    def oldest_untold(self) -> tuple[Proposal, Run] | None:
        query = "SELECT id, architecture, notes, run FROM proposals WHERE told = ? ORDER BY id"
        row = self._db.execute(f"{query} LIMIT 1", (Told.NOTHING,)).fetchone()
        return (_proposal(*row[:3]), self.run(row[3])) if row else None

    def mark_told(self, proposal: Proposal) -> None:
        self._db.execute("UPDATE proposals SET told = ? WHERE id = ?", (Told.OUTCOME, proposal.id))

    def take_proposals(self, run: Run, told: Told) -> list[Proposal]:
        """Gives a run's proposals of which the strategy has heard `told`, and marks them as heard.

        Tell the strategy, and save it, in the same transaction.
        """
        query = "SELECT id, architecture, notes FROM proposals WHERE run = ? AND told = ?"
        rows = self._db.execute(f"{query} ORDER BY id", (run.id, told)).fetchall()
        self._change_told(run, told, Told.OUTCOME)
        return [_proposal(*row) for row in rows]

    def save_strategy(self, state: StrategyState) -> None:
        rows = [("values", json.dumps(state.values).encode())]
        # A controller's arrays are large, and change only with its updates. A strategy may change
        # its own in place, so they are compared with copies.
        if self._saved_arrays is None or not _are_equal(state.arrays, self._saved_arrays):
            buffer = io.BytesIO()
            np.savez(buffer, **state.arrays)
            rows.append(("arrays", buffer.getvalue()))
            self._saved_arrays = {name: np.array(array) for name, array in state.arrays.items()}
        self._db.executemany("REPLACE INTO strategy VALUES (?, ?)", rows)

    def strategy_state(self) -> StrategyState | None:
        saved = dict(self._db.execute("SELECT * FROM strategy"))
        if not saved:
            return None
        arrays = read_arrays(io.BytesIO(saved["arrays"]), self._path)
        return StrategyState(json.loads(saved["values"]), arrays)

    def _change_told(self, run: Run, old: Told, new: Told) -> None:
        query = "UPDATE proposals SET told = ? WHERE run = ? AND told = ?"
        self._db.execute(query, (new, run.id, old))

    def _value(self, query: str, *parameters: object) -> int:
        return int(self._db.execute(query, parameters).fetchone()[0])

    def _runs(self, clause: str, *parameters: object) -> list[Run]:
        rows = self._db.execute(f"SELECT * FROM runs {clause}", parameters)
        return list(map(_run, rows))


def _run(row: tuple[Any, ...]) -> Run:
    fields = dict(zip((field.name for field in dataclasses.fields(Run)), row, strict=True))
    fields["candidate"] = Candidate.from_json(fields["candidate"])
    fields["is_baseline"] = bool(fields["is_baseline"])
    fields["state"] = State[fields["state"].upper()]
    return Run(**fields)


def _proposal(proposal_id: int, architecture: str, notes: str) -> Proposal:
    return Proposal(proposal_id, architecture, json.loads(notes))


def _are_equal(first: Mapping[str, np.ndarray], second: Mapping[str, np.ndarray]) -> bool:
    if first.keys() != second.keys():
        return False
    return all(np.array_equal(first[name], second[name]) for name in first)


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
