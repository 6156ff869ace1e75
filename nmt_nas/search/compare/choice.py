"""Retrains a study's best children at full size, and ranks them on dev data (paper 1, 3.3)."""

import dataclasses
import logging
import math
from pathlib import Path

from nmt_nas.errors import RunError
from nmt_nas.files import csv_line, write_lines
from nmt_nas.scores import Metric, show_score
from nmt_nas.search.compare.retraining import Retraining
from nmt_nas.search.compare.rows import Entrant
from nmt_nas.search.compare.trials import Trial, run_dev_trial
from nmt_nas.search.config import WorkerConfig
from nmt_nas.spaces.candidate import Candidate

_log = logging.getLogger(__name__)
SUBFOLDER = "choice"  # Of the comparison that follows.
RANKING_FILE = "choice.csv"


@dataclasses.dataclass(frozen=True)
class DevChoice(Retraining):
    """It has one seed, which must not be among those of the comparison that follows."""

    metric: Metric

    def run(self, folder: Path, config: WorkerConfig) -> list[Entrant]:
        """Gives the entrants that did not diverge, best first. A tie keeps the study's order."""
        with self.trained_in(folder, config):
            scores = {one: self._score(folder, one) for one in self.entrants}
            finished = {one: score for one, score in scores.items() if score is not None}
            ranked = sorted(finished, key=lambda one: -self.metric.gain(finished[one]))
            diverged = [one for one in self.entrants if one not in finished]
            heading = csv_line(["architecture", f"dev_{self.metric.name}"])
            lines = [csv_line([one.architecture, scores[one]]) for one in [*ranked, *diverged]]
            write_lines(folder / RANKING_FILE, [heading, *lines])
        if not ranked:
            raise RunError("Every child diverged at full size. Try a lower --learning_rate.")
        for one in ranked:
            shown = show_score(self.metric.name, finished[one])
            _log.info("At full size, dev %s %s: %s", self.metric.name, shown, one.architecture)
        return ranked

    def run_trial(self, candidate: Candidate, seed: int, model_dir: Path) -> Trial:
        return run_dev_trial(self.task, candidate, seed, model_dir)

    def _score(self, folder: Path, entrant: Entrant) -> float | None:
        (trial,) = self.trials(folder, entrant)
        score = trial.dev.get(self.metric.name, math.nan)
        return score if math.isfinite(score) else None
