"""What a search and its report conclude, and the commands that they suggest.

Each command must run as it is printed. The line above it says what it does, and at what cost.
"""

import contextlib
import math
import shlex
from pathlib import Path

from nmt_nas import plugins
from nmt_nas.api import planning
from nmt_nas.api.binary import Binary
from nmt_nas.api.flags import CompareFlags
from nmt_nas.api.full_size import finding_of
from nmt_nas.console import counted
from nmt_nas.errors import InputError
from nmt_nas.search.budgets import describe_budget
from nmt_nas.search.results import Step
from nmt_nas.search.standings import Standing, Standings
from nmt_nas.search.store import Store
from nmt_nas.settings import as_flag, defaults_of
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.training.settings import RunSettings, family_for
from nmt_nas.training.speed import TYPICAL_SPEED
from nmt_nas.translation.budget import Estimator
from nmt_nas.translation.settings import TranslationSettings


class Suggestions:
    def __init__(self, binary: Binary, folder: Path, compare_dir: Path | None = None) -> None:
        self._binary = binary
        self._folder = folder
        with Store(folder) as store:
            self.study = binary.study_settings(store, folder)
            self.standings = Standings(store)
        self.finding = finding_of(self.standings, folder, compare_dir)
        # Only the binary's own task trains models, which can be retrained and tested.
        self._trains_models = self.study["task"] == binary.task.name

    def next_steps(self) -> list[Step]:
        report = Step("Write the report:", self._command("report", f"--study_dir={self._folder}"))
        return [step for step in (self.compare(), report, self.train()) if step]

    def train(self) -> Step | None:
        """Trains the best child or, if that has not beaten it, the baseline."""
        choice = self.finding.choice
        if not choice or not self._trains_models:
            return None
        flags = [f"--from_study={self._folder}", "--out_dir=MODEL_DIR"]
        if choice != self.standings.winner:
            flags.append(f"--child={choice.run.id}")
        budget, seconds = self._full_run(choice)
        which = "baseline" if choice.run.is_baseline else "best child"
        cost = f" ({_about(seconds)} on one worker)" if seconds and "minute" not in budget else ""
        return Step(f"Train the {which}, for {budget}{cost}:", self._command("train", *flags))

    def compare(self) -> Step | None:
        """Gives nothing unless there are finalists, and a test set for them."""
        children = self.standings.children
        if not children or not self._trains_models:
            return None
        child = self._binary.settings_from(self.study)
        try:
            self._binary.task.open(Path(self.study["data_dir"]), child).folder.test_fingerprint()
        except (InputError, OSError):
            return None
        usual = CompareFlags()
        baselines = len(self.standings.ranking) - len(children)
        models = usual.seeds * (baselines + min(usual.top, len(children)))
        budget, seconds = self._full_run(children[0])
        cost = f" ({_about(models * seconds)}, which the workers share)" if seconds else ""
        return Step(
            f"Test the finalists on fresh seeds, with {models} models of {budget}{cost}:",
            self._command("compare", f"--study_dir={self._folder}"),
        )

    def repeat(self) -> str:
        """Spells out each setting that is not at its default, so that it needs no preset."""
        values = {**planning.reopened(self.study), "out_dir": "NEW_STUDY_DIR"}
        values["scheduler_address"] = ""
        if self._trains_models:
            values["task"] = ""
        named = self.study.get("named_settings") or ()
        # Families share some flags, and each has its own defaults for them.
        family = family_for(self._binary.families, self.study)
        groups = [*self._binary.flags()["search"].main, *self._binary.stock_groups, *family.GROUPS]
        values = defaults_of(groups) | values  # An older study lacks some settings.
        defaults = defaults_of(groups) | self._binary.implied_by_space(values)
        flags = []
        for name, default in defaults.items():
            value = values.get(name, default)
            if isinstance(value, list | tuple):
                flags += [as_flag(name, one) for one in value]
            elif value != default or name in named or (name == "space" and value == "model"):
                flags.append(as_flag(name, value))
        return self._command("search", *flags)

    def _full_run(self, standing: Standing) -> tuple[str, float]:
        """Gives the budget of the full model, and a worker's seconds for it or else 0."""
        if not self.study["full_preset"]:
            shares = self._binary.search_group().from_values(self.study).round_shares()
            share = shares[standing.round_index]
            budget = describe_budget(self.study, round(standing.steps / share))
            return budget, standing.seconds / share
        layers = self._binary.preset_layers(self.study["full_preset"])
        if minutes := planning.budget_minutes(layers):
            return f"{minutes:g} minutes", 0.0
        full = self._binary.settings_from(*layers)
        steps = full.training.num_train_steps
        return counted(steps, "step"), steps * (standing.run.step_seconds or 0) * self._dearer(full)

    def _dearer(self, full: RunSettings) -> float:
        """Gives a full model's step time over a child's, by the formula, or else 0."""
        child = self._binary.settings_from(self.study)
        if isinstance(full, TranslationSettings) and isinstance(child, TranslationSettings):
            with contextlib.suppress(InputError, OSError):
                estimator = Estimator(DataFolder.open(Path(self.study["data_dir"])), TYPICAL_SPEED)
                return (
                    estimator.estimate(full).step_seconds / estimator.estimate(child).step_seconds
                )
        return 0.0

    def _command(self, name: str, *flags: str) -> str:
        return shlex.join([self._binary.name, name, *plugins.as_flags(), *flags])


def _about(seconds: float) -> str:
    if seconds > 2 * 3600:
        return f"about {seconds / 3600:,.0f} hours"
    return f"about {counted(math.ceil(seconds / 60), 'minute')}"
