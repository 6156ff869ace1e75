"""`search`: runs or resumes a study."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, cast

from nmt_nas.api import planning
from nmt_nas.api.binary import Binary
from nmt_nas.api.flags import SearchFlags
from nmt_nas.api.planner import Planner
from nmt_nas.cli.parser import Given
from nmt_nas.errors import InputError
from nmt_nas.limits import Limits
from nmt_nas.models.blocks import stock
from nmt_nas.search.config import RunConfig
from nmt_nas.search.runs import Run
from nmt_nas.search.store import Store
from nmt_nas.search.study_format import STUDY_FILE
from nmt_nas.search.training_task import TrainingTask
from nmt_nas.settings import Values, merge
from nmt_nas.spaces.catalog import MODEL_SPACE, SpaceConfig
from nmt_nas.spaces.varying import respelt
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.rescaling import can_rescale

if TYPE_CHECKING:
    from nmt_nas.search.study import Study

_log = logging.getLogger(__name__)


def search(binary: Binary, given: Given, like: Values | None = None) -> list[Run]:
    """`like` are another study's settings. A new one counts in its minutes, and plans as it did."""
    SearchFlags.from_values(given.values).require("out_dir")
    out_dir = Path(given.values["out_dir"]).expanduser()
    saved = _saved_settings(binary, out_dir, given)
    study = study_for(binary, given, saved, like)
    data_dir = given.values.get("data_dir", saved.get("data_dir"))
    notes = {
        "binary": binary.name,
        "data_dir": str(Path(data_dir).expanduser().resolve()) if data_dir else "",
        "named_settings": _named_settings(binary, saved, given),
    }
    if isinstance(study.task, TrainingTask):
        planning.announce(cast(Planner | None, study.task.planner))
    return study.run(out_dir, notes)


def study_for(binary: Binary, given: Given, saved: Values, like: Values | None = None) -> "Study":
    """`saved` are the settings of the study to resume, if there is one."""
    layers = [planning.reopened(saved) or binary.implied_by_space(given.values), *given.layers]
    if saved.get("space") == MODEL_SPACE:
        layers.append(_as_it_began(saved, given))
    values = merge(layers)
    flags = SearchFlags.from_values(values)
    space = binary.space_settings.from_values(values)
    settings = binary.search_group().from_values(values)
    budget = RunConfig.from_values(values)
    if budget.full_preset:
        binary.presets.path(budget.full_preset)  # An unknown one fails now, and not hours later.

    planned = planning.plan(binary, layers, flags.data_dir, saved=saved or like, for_search=True)
    child = planned.settings
    binary.refuse_foreign(given, child)
    task = binary.task_class(flags.task).create(flags.data_dir, child, settings.reward_metric)
    if isinstance(task, TrainingTask):
        task.planner = planned.planner
    completed: dict[str, object] = {
        "vary": [respelt(one, task.parse_setting) for one in space.vary]
    }
    if binary.implied_by_space(values) and (not saved or "keep_fixed" in given.values):
        named = _fixed_by_flags(binary, given, saved)
        completed["keep_fixed"] = ",".join(_kept_settings(binary, values, named, flags.data_dir))
    space = binary.space_settings.from_values(values | completed)

    from nmt_nas.search.study import Study  # Dask is slow to import.

    return Study(task, space, settings, budget, child.training.random_seed)


def _as_it_began(saved: Values, given: Given) -> Values:
    """A release may give the preset of --space=model better ones than an older study has."""
    began_with = {
        "space_version": saved.get("space_version", 1),
        "cap_dropout": saved.get("cap_dropout", False),
        "race_size_bonus": saved.get("race_size_bonus", 0.0),
        "race_size_bonus_rounds": saved.get("race_size_bonus_rounds", 0),
        "strategy": saved["strategy"],
    }
    return {name: value for name, value in began_with.items() if name not in given.own_names}


def _fixed_by_flags(binary: Binary, given: Given, saved: Values) -> set[str]:
    """Gives the model's settings that the study's first command named."""
    if not saved:
        return set(given.own_names & binary.setting_names) - set(Limits.names())
    kept = SpaceConfig.from_values(saved).kept_names()
    return set(kept).intersection(saved.get("named_settings") or ())


def _kept_settings(binary: Binary, values: Values, named: set[str], data_dir: str) -> list[str]:
    """Lists what --space=model leaves alone: what the user has fixed, or the data forbids."""
    kept = set(SpaceConfig.from_values(values).kept_names())
    if unknown := kept - binary.setting_names:
        raise InputError(
            f"--keep_fixed names {min(unknown)!r}, which is not a setting of the model."
        )
    kept |= named
    if Limits.from_values(values).engine:
        kept |= set(stock.FIXED_FOR_CTRANSLATE2)
    if not can_rescale(DataFolder.open(Path(data_dir).expanduser())):
        _log.info("The vocabulary's size is not searched: that needs --subword_option=spm.")
        kept.add("vocab_scale")
    return sorted(kept)


def _saved_settings(binary: Binary, out_dir: Path, given: Given) -> Values:
    if not (out_dir / STUDY_FILE).exists():
        return {}
    with Store(out_dir) as store:
        saved = binary.study_settings(store, out_dir)
    # A folder never makes us connect to anything.
    saved.pop("scheduler_address", None)
    if given.values.get("scheduler_address"):
        saved.pop("workers", None)
    return saved


def _named_settings(binary: Binary, saved: Values, given: Given) -> list[str] | None:
    """Lists the model's settings that the user has chosen, and not a preset. None is unknown."""
    earlier = saved.get("named_settings", [])
    if earlier is None:
        return None
    return sorted({*earlier, *given.own_names} & binary.setting_names)
