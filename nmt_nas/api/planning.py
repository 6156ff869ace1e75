"""From what a user gave to finished settings: the model's family, its size and its steps."""

import dataclasses
import functools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from nmt_nas.api.binary import Binary
from nmt_nas.api.flags import BudgetFlags
from nmt_nas.api.planner import Planner
from nmt_nas.cli.parser import Given
from nmt_nas.errors import InputError
from nmt_nas.gpus import visible_cards
from nmt_nas.limits import Limits
from nmt_nas.models.blocks import stock
from nmt_nas.models.blocks.changes import StockChanges
from nmt_nas.models.blocks.settings import BlockSettings
from nmt_nas.settings import Values, merge
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.settings import RunSettings
from nmt_nas.training.speed import Speed, machine_speed, speed_folder
from nmt_nas.translation.budget import PLAN_VERSION, Estimator
from nmt_nas.translation.settings import TranslationSettings

_log = logging.getLogger(__name__)
# How a worker of `search` or `compare` computes: on one core, or one GPU.
_WORKER_DEVICES = DeviceConfig(num_intra_threads=1, num_inter_threads=1)
_ONE_CORE = dataclasses.replace(_WORKER_DEVICES, num_gpus=0)
_TRAINS_DEVICES = DeviceConfig()
# A worker's speed is measured alone. Beside another, its children take this much longer.
_TIMES_AMONG_WORKERS = 1.17
# The formula alone can be this far out. A plan that misses by more than both has a wrong speed.
_TIMES_OFF_PLAN = 1.3
_SECONDS_OFF_PLAN = 30


class Planned(NamedTuple):
    settings: RunSettings
    planner: Planner | None = None  # If the size or the steps were worked out.

    @property
    def scoring_seconds(self) -> float:
        """Predicts one scoring of the dev set, or gives 0 if nothing has been estimated."""
        if not self.planner:
            return 0.0
        return self.planner.estimator.estimate(self.planner.settings_for({})).scoring_seconds


def budget_minutes(layers: Sequence[Values]) -> float:
    """Of --train_minutes and --num_train_steps, the one that was given last applies."""
    for layer in reversed(layers):
        minutes = BudgetFlags.from_values(layer).train_minutes
        if minutes and "num_train_steps" in layer:
            raise InputError("Give --train_minutes or --num_train_steps, not both.")
        if "train_minutes" in layer or "num_train_steps" in layer:
            return minutes
    return 0.0


def reopened(saved: Values) -> dict[str, Any]:
    """Gives a study's settings without those that were worked out, so that they are again."""
    worked_out = saved.get("open_settings", ())
    return {name: value for name, value in saved.items() if name not in worked_out}


def plan(
    binary: Binary,
    layers: Sequence[Values],
    data_dir: str,
    devices: DeviceConfig = _TRAINS_DEVICES,
    saved: Values | None = None,
    for_search: bool = False,
) -> Planned:
    """Resolves `layers`. Only a budget, --auto_size or a limit on latency reads the data.

    Those need the machine's speeds too, unless a folder has `saved` them. A folder also keeps its
    version of the plan.
    """
    values = merge(layers)
    minutes = budget_minutes(layers)
    is_sized = BudgetFlags.from_values(values).auto_size
    limits = Limits.from_values(values)
    # With a stand-in for what is still to be chosen, a mistake shows before any slow work.
    settings = binary.settings_from(stock.STAND_IN if is_sized else {}, *layers)
    if binary.stock_groups and not is_sized and StockChanges.from_values(values) != StockChanges():
        raise InputError(f"--{min(StockChanges.pick(values))} changes stock. Add --preset=stock.")
    has_formula = isinstance(settings, TranslationSettings)
    needs_footprints = for_search and has_formula and (limits.max_latency_ms or limits.engine)
    if not (minutes or is_sized or needs_footprints):
        return Planned(settings)
    if is_sized and not isinstance(settings, BlockSettings):
        raise InputError("--auto_size makes a block model, of `nmt-nas`.")
    if not data_dir:
        raise InputError("Missing --data_dir: the size and the steps depend on the corpus.")
    folder = DataFolder.open(Path(data_dir).expanduser())

    spares_gpus = values.get("num_gpus") == 0 and bool(visible_cards())
    wanted = {"speed": dataclasses.replace(devices, num_gpus=0) if spares_gpus else devices}
    if for_search:
        wanted["worker_speed"] = _ONE_CORE if spares_gpus else _WORKER_DEVICES
    if for_search or limits.max_latency_ms:
        wanted["core_speed"] = _ONE_CORE if visible_cards() else _WORKER_DEVICES
    speeds = _speeds(wanted, settings.training.precision, saved or {})
    version = saved.get("plan_version", 1) if saved else PLAN_VERSION
    estimator = Estimator(folder, version=version, **speeds)

    given = settings.values()
    if is_sized:
        given = {name: value for name, value in given.items() if name in values}
        given |= StockChanges.pick(values) | Limits.pick(values)
        if limits.engine:
            given = {**stock.FOR_CTRANSLATE2, **given}
    if minutes:
        given.pop("num_train_steps", None)
    family = cast(type[TranslationSettings], type(settings))
    planner = Planner(family, given, estimator, minutes, is_sized, limits.engine)
    _check_limits(planner, limits)
    return Planned(planner.settings_for({}), planner)


def refuse_idle_limits(given: Given, planned: Planned) -> None:
    """A flag file may hold a search's limits, so only flags that would do nothing are refused."""
    is_sized = planned.planner and planned.planner.is_sized
    if Limits.from_values(given.explicit) and not is_sized:
        raise InputError("A limit steers the choice of a model, so it needs --preset=stock.")


def announce(planner: Planner | None) -> None:
    """Logs what was worked out."""
    if not planner:
        return
    if flags := planner.chosen_flags({}):
        _log.info("For this corpus and budget: %s", " ".join(flags))
    if planner.minutes:
        _log.info("%s", planner.describe_steps())


def warn_if_off_plan(planner: Planner | None, step_seconds: float) -> None:
    """A few slow seconds can spoil the speed's measurement, which every later run then uses."""
    if not (planner and planner.minutes and step_seconds):
        return
    settings = planner.settings_for({})
    planned = planner.estimator.estimate(settings).step_seconds
    quicker, slower = sorted((planned, step_seconds))
    seconds_off = settings.training.num_train_steps * (slower - quicker)
    if slower > _TIMES_OFF_PLAN * quicker and seconds_off > _SECONDS_OFF_PLAN:
        _log.warning(
            "A step took %.2g s where %.2g s were planned, so training ends %s. --punctual keeps "
            "to the time. If the machine was no busier or quieter than usual, delete %s to have "
            "its speed measured again.",
            step_seconds,
            planned,
            "late" if step_seconds > planned else "early",
            speed_folder(),
        )


def _speeds(wanted: Mapping[str, DeviceConfig], precision: str, saved: Values) -> dict[str, Speed]:
    measure = functools.cache(machine_speed)  # That of a busy machine is not kept on disk.
    speeds = {}
    for name, devices in wanted.items():
        if saved.get(name):
            speeds[name] = Speed(**saved[name])
        elif name == "worker_speed":
            speeds[name] = measure(devices, precision).slower(_TIMES_AMONG_WORKERS)
        else:
            speeds[name] = measure(devices, precision)
    return speeds


def _check_limits(planner: Planner, limits: Limits) -> None:
    footprint = planner.footprint({}) if planner.is_sized and limits else None
    if footprint and footprint.obstacle:
        raise InputError(footprint.obstacle)
    if footprint and (excess := limits.excess(footprint)):
        shape = " ".join(planner.chosen_flags({})[:2])
        raise InputError(
            f"Stock finds no model within the limits. The nearest is {shape}. {excess} "
            "Raise the limit, or lower --vocab_scale."
        )
