"""A task that answers at once, from our table of short programs or from an earlier study."""

import contextlib
import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from nmt_nas.errors import InputError
from nmt_nas.files import digest_of
from nmt_nas.scores import Metric, our_metric
from nmt_nas.search.results import RESULTS_FILE
from nmt_nas.search.store import Store
from nmt_nas.search.study_format import STUDY_FILE, saved_metric
from nmt_nas.search.task import Job, Outcome, State, Task
from nmt_nas.spaces.candidate import Candidate, split_label
from nmt_nas.spaces.paper_spaces import StackSpace
from nmt_nas.spaces.space import Space
from nmt_nas.text.lines import read_lines

SHORT_PROGRAMS = Path(__file__).with_name("short_programs.csv")


class TableTask(Task):
    name = "table"
    answers_at_once = True

    def __init__(self, path: Path, metric: Metric) -> None:
        self._path = path
        self.metric = metric
        self.metrics = (metric,)
        self.outcomes: dict[str, Outcome] = {}  # By cache key, once `restrict` knows the space.

    @classmethod
    def create(cls, data_dir: str, child: Any, reward_metric: str) -> Self:
        path = Path(data_dir).expanduser() / RESULTS_FILE if data_dir else SHORT_PROGRAMS
        if not path.is_file():
            raise InputError(f"For --task=table, --data_dir must hold a study's {RESULTS_FILE}.")
        if path == SHORT_PROGRAMS and reward_metric != "perplexity":
            raise InputError("The built-in table has only --reward_metric=perplexity.")
        return cls(path, _metric_of(path.parent, reward_metric))

    def settings(self) -> dict[str, Any]:
        return {"data_fingerprint": digest_of([self._path])}

    def restrict(self, space: Space) -> Space:
        self._space = space
        is_ours = self._path == SHORT_PROGRAMS
        if not is_ours or isinstance(space, StackSpace):
            self._read()
        if is_ours and not self._covers(space):
            raise InputError(
                "The built-in table holds nmt-nas's programs of up to 4 ops. "
                "Use --preset=short_programs, or give the --data_dir of a grid study."
            )
        return space

    def train(self, job: Job) -> Outcome:
        candidate = Candidate(job.candidate)
        key = self._space.key_of(candidate)
        if key is None or key not in self.outcomes:
            raise InputError(
                f"{self._path} has no score for {candidate.label}. Search the space that it "
                "covers, such as its --program_length."
            )
        return self.outcomes[key]

    def _read(self) -> None:
        rows = csv.DictReader(read_lines(self._path), restval="", skipinitialspace=True)
        rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
        if missing := {"architecture", "state", self.metric.name} - set(rows.fieldnames):
            raise InputError(
                f"{self._path} has no column {min(missing)!r}. Its first line must name the "
                "columns, with commas between them."
            )
        for row in rows:
            try:
                self._add(row)
            except ValueError as error:
                raise InputError(f"{self._path}, line {rows.line_num}: {error}") from None

    def _add(self, row: Mapping[str, str]) -> None:
        """Passes over a run without an answer, and a baseline from outside the space."""
        state = row["state"].strip().lower()
        if state and state not in list(State):
            raise ValueError(f"{state!r} is not a run's state.")
        if state not in (State.COMPLETE, State.DIVERGED):
            return
        if texts := split_label(row["architecture"]):
            key = self._space.key_of(Candidate(texts))
        else:
            key = self._space.cache_key(row["architecture"])
        if key is None:
            return
        scores = {}
        if state == State.COMPLETE:
            scores[self.metric.name] = float(row[self.metric.name])
        self.outcomes[key] = Outcome(State(state), 0, int(row.get("parameters") or 0), scores)

    def _covers(self, space: Space) -> bool:
        if not isinstance(space, StackSpace):
            return False
        return all(space.cache_key(program) in self.outcomes for program in space.everything())


def _metric_of(folder: Path, name: str) -> Metric:
    """Takes the direction from the table's own study, if that rewarded this metric."""
    if (folder / STUDY_FILE).is_file():
        with contextlib.suppress(InputError), Store(folder) as store:
            settings = store.settings()
            if settings.get("reward_metric") == name:
                return saved_metric(settings)
    ours = our_metric(name)
    return ours if ours.lower_is_better else Metric.of(name)
