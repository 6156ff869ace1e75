"""The folder that `auto` fills, and its record of how far it has come."""

import time
from pathlib import Path
from typing import Any

from nmt_nas.errors import InputError
from nmt_nas.formats import Format
from nmt_nas.settings import Values, describe_changes
from nmt_nas.text import data_folder

RECORD_FILE = "auto.json"
FORMAT = Format()


class AutoFolder:
    """Each decision is stored once it is made, so that a resumed command makes no other."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.data_dir = path / "data"
        self.study_dir = path / "study"
        self.model_dir = path / "model"
        self.export_dir = path / "export"
        self.report = path / "report.html"
        self.record: dict[str, Any] = {"settings": {}, "minutes_used": 0.0}
        if (path / RECORD_FILE).exists() and self.has_data:
            self.record = FORMAT.read(path / RECORD_FILE, "settings", "minutes_used")
        self._started = time.monotonic() - 60 * self.record["minutes_used"]

    @property
    def has_data(self) -> bool:
        return (self.data_dir / data_folder.SETTINGS_FILE).exists()

    @property
    def minutes_used(self) -> float:
        """Counts the earlier commands on this folder too."""
        return float(time.monotonic() - self._started) / 60

    def check_same(self, settings: Values) -> None:
        """The time may change until the final model's training has been planned."""
        changes = describe_changes(self.record["settings"], settings)
        if "train_minutes" not in self.record and not self.study_dir.exists():
            changes.pop("max_minutes", None)
        if changes:
            raise InputError(
                f"{self.path} cannot resume with {', '.join(changes.values())}. "
                "Choose a new --out_dir."
            )

    def save(self, **decided: object) -> None:
        self.record |= {**decided, "minutes_used": self.minutes_used}
        FORMAT.write(self.path / RECORD_FILE, self.record)
