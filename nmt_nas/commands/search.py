"""nmt-nas search."""

import contextlib
import dataclasses
import logging
import shlex
from pathlib import Path

from nmt_nas.cli.app import Command
from nmt_nas.cli.flags import Given, Parser, preset_path
from nmt_nas.search.config import RunConfig, SearchConfig
from nmt_nas.search.results import ranked_table
from nmt_nas.search.store import STUDY_FILE, Store
from nmt_nas.seq2seq.config import Settings
from nmt_nas.seq2seq.search_task import TranslationTask
from nmt_nas.settings import Config, Values, setting
from nmt_nas.spaces.space import SpaceConfig
from nmt_nas.text.data_folder import DataFolder

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Folders"""

    data_dir: str = setting("", "A folder from `prepare`.")
    out_dir: str = setting("", "The study folder to make, or to resume.")


def run(given: Given, parser: Parser) -> None:
    Flags.from_values(given.values).require("out_dir")
    out_dir = Path(given.values["out_dir"]).expanduser()
    saved = _saved_settings(out_dir)
    values = {**saved, **given.values}
    flags = Flags.from_values(values)
    flags.require("data_dir")
    child = Settings.from_values(saved, *given.layers)
    space, search = SpaceConfig.from_values(values), SearchConfig.from_values(values)
    budget = RunConfig.from_values(values)
    if budget.full_preset:
        preset_path(budget.full_preset)
    data = DataFolder.open(Path(flags.data_dir).expanduser())

    from nmt_nas.search.study import Study

    task = TranslationTask(data, child, search.reward_metric)
    study = Study(task, space, search, budget, child.training.random_seed)
    print(ranked_table(study.run(out_dir, {"data_dir": str(data.path)}), search.reward_metric))
    _log.info(
        "These are scores of one seed, so close ones may swap on another. Train the winner with:\n"
        "  nmt-nas train --from_study=%s --out_dir=MODEL_DIR",
        shlex.quote(str(out_dir)),
    )


def _saved_settings(out_dir: Path) -> Values:
    if not (out_dir / STUDY_FILE).exists():
        return {}
    with contextlib.closing(Store(out_dir)) as store:
        saved = store.settings()
    # Where a study ran last time says nothing of where it runs now.
    return {name: saved[name] for name in saved.keys() - {"workers", "scheduler_address"}}


COMMAND = Command(
    "search",
    "Search for an attention program or a cell, or resume a study.",
    run,
    (Flags, RunConfig, SpaceConfig, SearchConfig),
    Settings.GROUPS,
)
