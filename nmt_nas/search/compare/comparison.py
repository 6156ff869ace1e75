"""A comparison: scores each entrant on test data, over fresh seeds, and writes the table."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from nmt_nas.scores import Metric
from nmt_nas.search.budgets import describe_budget
from nmt_nas.search.compare.retraining import FORMAT, SETTINGS_FILE, Retraining
from nmt_nas.search.compare.rows import Row, make_rows
from nmt_nas.search.compare.table import write_tables
from nmt_nas.search.compare.trials import Trial, run_trial
from nmt_nas.search.config import WorkerConfig
from nmt_nas.spaces.candidate import Candidate

STUDY_SUBFOLDER = "compare"


@dataclasses.dataclass(frozen=True)
class Comparison(Retraining):
    """The other entrants are compared with the first."""

    metrics: Sequence[Metric]

    def run(self, folder: Path, config: WorkerConfig) -> list[Row]:
        with self.trained_in(folder, config) as settings:
            trials = [self.trials(folder, entrant) for entrant in self.entrants]
            rows = []
            for metric in self.metrics:
                rows += make_rows(self.task, metric, self.entrants, trials)
            rows = [dataclasses.replace(row, budget=describe_budget(settings)) for row in rows]
            table = {"seeds": list(self.seeds), "rows": list(map(dataclasses.asdict, rows))}
            FORMAT.write(folder / SETTINGS_FILE, {"settings": settings, **table})
            write_tables(folder, rows)
        return rows

    def run_trial(self, candidate: Candidate, seed: int, model_dir: Path) -> Trial:
        return run_trial(self.task, candidate, seed, model_dir)

    def has_all_scores(self, trial: Trial) -> bool:
        return all(metric.name in trial.statistics for metric in self.metrics)


def read_rows(folder: Path) -> list[Row]:
    """Gives the rows of the last table that was made there, if any."""
    path = folder / SETTINGS_FILE
    if not path.exists():
        return []
    content = FORMAT.read(path, "settings")
    budget = describe_budget(content["settings"])
    return [Row(**{**row, "budget": budget}) for row in content.get("rows", [])]
