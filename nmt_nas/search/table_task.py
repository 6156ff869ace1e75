"""A task that answers at once, from our table of short programs or an earlier study."""

import csv
from pathlib import Path
from typing import Any, Self

from nmt_nas.errors import InputError
from nmt_nas.files import digest_of
from nmt_nas.search.results import RESULTS_FILE
from nmt_nas.search.task import Job, Outcome, Task
from nmt_nas.spaces.catalog import StackSpace
from nmt_nas.spaces.space import Space
from nmt_nas.text.lines import read_lines

SHORT_PROGRAMS = Path(__file__).with_name("short_programs.csv")
_WITHOUT_AN_ANSWER = ("", "queued", "running", "stopped", "failed")


class TableTask(Task):
    name, answers_at_once = "table", True

    def __init__(self, path: Path, metric: str) -> None:
        self._path, self.metrics = path, (metric,)
        self.outcomes: dict[str, Outcome] = {}  # By cache key, once `restrict` knows the space.

    @classmethod
    def create(cls, data_dir: str, child: Any, reward_metric: str) -> Self:
        path = Path(data_dir).expanduser() / RESULTS_FILE if data_dir else SHORT_PROGRAMS
        if not path.is_file():
            raise InputError(f"For --task=table, --data_dir must hold a study's {RESULTS_FILE}.")
        if path == SHORT_PROGRAMS and reward_metric != "perplexity":
            raise InputError("The built-in table has only --reward_metric=perplexity.")
        return cls(path, reward_metric)

    def settings(self) -> dict[str, Any]:
        return {"data_fingerprint": digest_of([self._path])}

    def restrict(self, space: Space) -> Space:
        self._space = space
        is_ours = self._path == SHORT_PROGRAMS
        if not is_ours or isinstance(space, StackSpace):
            self._read(space)
        if is_ours and not self._covers(space):
            raise InputError(
                "The built-in table holds nmt-nas's programs of up to 4 ops. "
                "Use --preset=short_programs, or give the --data_dir of a grid study."
            )
        return space

    def _read(self, space: Space) -> None:
        (metric,) = self.metrics
        rows = csv.DictReader(read_lines(self._path), restval="", skipinitialspace=True)
        rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
        if missing := {"architecture", "state", metric} - set(rows.fieldnames):
            raise InputError(
                f"{self._path} has no column {min(missing)!r}. Its first line must name the "
                "columns, with commas between them."
            )
        for row in rows:
            flag, _, architecture = row["architecture"].rpartition("=")
            state = row["state"].strip().lower()
            if flag.strip() not in ("", space.flag) or state in _WITHOUT_AN_ANSWER:
                continue
            try:
                if state not in ("complete", "diverged"):
                    raise ValueError(f"{state!r} is not a run's state.")
                scores = {metric: float(row[metric])} if state == "complete" else {}
                outcome = Outcome(state, 0, int(row.get("parameters") or 0), scores)
                self.outcomes[space.cache_key(architecture)] = outcome
            except ValueError as error:
                raise InputError(f"{self._path}, line {rows.line_num}: {error}") from None

    def _covers(self, space: Space) -> bool:
        return isinstance(space, StackSpace) and all(
            space.cache_key(architecture) in self.outcomes for architecture in space.everything()
        )

    def train(self, job: Job) -> Outcome:
        architecture = job.candidate[self._space.flag]
        if (key := self._space.cache_key(architecture)) not in self.outcomes:
            raise InputError(
                f"{self._path} has no score for {architecture}. Search the space that it covers, "
                "such as its --program_length."
            )
        return self.outcomes[key]
