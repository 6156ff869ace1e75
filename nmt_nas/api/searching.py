"""`search`: runs or resumes a study."""

from pathlib import Path

from nmt_nas.api import planning
from nmt_nas.api.binary import Binary
from nmt_nas.api.flags import SearchFlags
from nmt_nas.cli.parser import Given
from nmt_nas.search.config import RunConfig
from nmt_nas.search.runs import Run
from nmt_nas.search.store import Store
from nmt_nas.search.study_format import STUDY_FILE
from nmt_nas.settings import Values


def search(binary: Binary, given: Given) -> list[Run]:
    SearchFlags.from_values(given.values).require("out_dir")
    out_dir = Path(given.values["out_dir"]).expanduser()
    saved = _saved_settings(binary, out_dir, given)
    values = {**saved, **given.values}
    flags = SearchFlags.from_values(values)
    layers = [saved, *given.layers]
    if saved and planning.budget_minutes(given.layers) == saved.get("planned_minutes"):
        layers.append({"num_train_steps": saved["num_train_steps"]})
    child, _ = planning.plan(binary, layers, flags.data_dir, planning.WORKER_DEVICES)
    binary.refuse_foreign(given, child)
    space = binary.space_settings.from_values(values)
    settings = binary.search_group().from_values(values)
    budget = RunConfig.from_values(values)
    if budget.full_preset:
        binary.presets.path(budget.full_preset)  # An unknown one fails now, and not hours later.
    task = binary.task_class(flags.task).create(flags.data_dir, child, settings.reward_metric)

    from nmt_nas.search.study import Study  # Dask is slow to import.

    notes: dict[str, object] = {
        "binary": binary.name,
        "data_dir": str(Path(flags.data_dir).expanduser().resolve()) if flags.data_dir else "",
        "named_settings": _named_settings(binary, saved, given),
    }
    if minutes := planning.budget_minutes(given.layers):
        notes["planned_minutes"] = minutes
    return Study(task, space, settings, budget, child.training.random_seed).run(out_dir, notes)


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
