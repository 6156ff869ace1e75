"""Trains one reader in its own folder."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

from nmt_nas.scores import EXACT_MATCH, F1
from nmt_nas.training import checkpoints
from nmt_nas.training.devices import Devices
from nmt_nas.training.fit import fit
from nmt_nas.training.plain_session import PlainSession, check_same_data
from nmt_nas.training.result import Trained
from squad.config import Settings
from squad.data_folder import DataFolder
from squad.examples import ReadingData
from squad.model_folder import SETTINGS_FILE, ModelFolder
from squad.run import ReadingRun

_log = logging.getLogger(__name__)


def train(
    data: DataFolder, out_dir: Path, settings: Settings, devices: Devices, until_step: int = 0
) -> Trained:
    """Trains or resumes. Its scores are on the dev file, or on the held-out articles."""
    folder = ModelFolder(out_dir, settings, data.fingerprint(), str(data.path))
    saved = checkpoints.list_checkpoints(out_dir)
    if saved:
        earlier = ModelFolder.open(out_dir)
        check_same_data(out_dir, earlier.data_fingerprint, folder.data_fingerprint)
        settings.check_replaces(earlier.settings, out_dir, keeps_optimizer=True)
    run = ReadingRun(settings, ReadingData.load(data, settings.batches), devices)
    session = _ReadingSession(run, folder, saved)
    fit(run, until_step, session)
    split = "holdout" if settings.batches.holdout_share else "dev"
    return dataclasses.replace(session.result(), split=split)


class _ReadingSession(PlainSession):
    run: ReadingRun

    def __init__(self, run: ReadingRun, folder: ModelFolder, saved: Sequence[Path]) -> None:
        metrics = (EXACT_MATCH.name, F1.name)
        super().__init__(run, folder.settings, folder.path, SETTINGS_FILE, saved, metrics)
        self._model_folder = folder

    def write_files(self) -> None:
        self._model_folder.write_settings()
        self.run.data.glove.write(self.folder)

    def begin(self) -> None:
        questions = len(self.run.data.train.lengths)
        _log.info("%s parameters, %s questions.", f"{self.trainer.parameters:,}", f"{questions:,}")
        super().begin()
