"""The commands that a search and its report suggest. Each must run as it is printed."""

import shlex
from pathlib import Path

from nmt_nas import plugins
from nmt_nas.api.binary import Binary
from nmt_nas.errors import InputError
from nmt_nas.search.store import Store
from nmt_nas.settings import as_flag, defaults_of
from nmt_nas.training.settings import family_for


class Suggestions:
    def __init__(self, binary: Binary, folder: Path) -> None:
        self._binary = binary
        self._folder = folder
        with Store(folder) as store:
            self.study = binary.study_settings(store, folder)
            self._has_child = any(not run.is_baseline for run in store.ranking())
        # Only the binary's own task trains models, which can be retrained and tested.
        self._trains_models = self.study["task"] == binary.task.name

    def next_steps(self) -> list[str]:
        commands = [self.compare(), self._command("report", f"--study_dir={self._folder}")]
        if self._trains_models:
            winner = f"--from_study={self._folder}"
            commands.append(self._command("train", winner, "--out_dir=MODEL_DIR"))
        return [command for command in commands if command]

    def compare(self) -> str:
        """Gives nothing unless there are finalists, and a test set for them."""
        if not self._has_child or not self._trains_models:
            return ""
        child = self._binary.settings_from(self.study)
        try:
            self._binary.task.open(Path(self.study["data_dir"]), child).folder.test_fingerprint()
        except (InputError, OSError):
            return ""
        return self._command("compare", f"--study_dir={self._folder}")

    def repeat(self) -> str:
        """Spells out each setting that is not at its default, so that it needs no preset."""
        values = {**self.study, "out_dir": "NEW_STUDY_DIR", "scheduler_address": ""}
        if self._trains_models:
            values["task"] = ""
        named = self.study.get("named_settings") or ()
        flags = []
        # Families share some flags, and each has its own defaults for them.
        family = family_for(self._binary.families, self.study)
        defaults = defaults_of([*self._binary.flags()["search"].main, *family.GROUPS])
        for name, default in defaults.items():
            value = values.get(name, default)
            if value != default or name in named:
                flags.append(as_flag(name, value))
        return self._command("search", *flags)

    def _command(self, name: str, *flags: str) -> str:
        return shlex.join([self._binary.name, name, *plugins.as_flags(), *flags])
