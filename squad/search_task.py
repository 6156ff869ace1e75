"""Reading as a search task. SQuAD has no public test set, so a search never reads the dev file."""

import dataclasses
from pathlib import Path
from typing import Any

from nmt_nas.search.config import ControllerSearch
from nmt_nas.search.task import Candidate
from nmt_nas.search.training_task import Run, TrainingTask
from nmt_nas.settings import redefault
from nmt_nas.spaces import stack
from nmt_nas.spaces.space import ProgramSettings, Space
from squad.config import Settings
from squad.data_folder import DataFolder

_DEFAULT_HOLDOUT = 0.1


@dataclasses.dataclass(frozen=True)
class ReadingSpace(ProgramSettings):
    """Search space"""

    def build(self) -> Space:
        return self.programs((*stack.TRANSLATION_OPS, "conv"))


@dataclasses.dataclass(frozen=True)
class ReadingSearch(ControllerSearch):
    """Search"""

    reward_metric: str = redefault(ControllerSearch, "reward_metric", "f1", ("f1", "exact_match"))
    reward_scale: float = redefault(ControllerSearch, "reward_scale", 80.0)


class ReadingTask(TrainingTask):
    name, metrics = "reading", ("exact_match", "f1")
    folder: DataFolder
    child: Settings

    def __init__(self, data_dir: Path, child: Settings, reward_metric: str) -> None:
        share = child.batches.holdout_share or _DEFAULT_HOLDOUT
        child = Settings.from_values(child.values(), {"holdout_share": share})
        super().__init__(DataFolder.open(data_dir), child)

    def stock_candidate(self, flag: str) -> Candidate:
        return {flag: self.child.model.attention_program}

    def load_data(self) -> Any:
        from squad.examples import ReadingData

        return ReadingData.load(self.folder, self.child.batches)

    def make_run(self, settings: Settings, data: Any) -> Run:
        from squad.run import ReadingRun

        return ReadingRun(settings, data)
