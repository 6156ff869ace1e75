"""From what a user gave to finished settings: the model's family, its size and its steps."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, cast

from nmt_nas.api.binary import Binary
from nmt_nas.api.flags import BudgetFlags
from nmt_nas.errors import InputError
from nmt_nas.models.blocks import stock
from nmt_nas.models.blocks.settings import BlockSettings
from nmt_nas.settings import Values, as_flag, merge
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.settings import RunSettings
from nmt_nas.training.speed import Speed, machine_speed
from nmt_nas.translation.budget import Budget, Estimator
from nmt_nas.translation.settings import TranslationSettings

_log = logging.getLogger(__name__)
# How a worker of `search` or `compare` computes: on one core, or one GPU.
WORKER_DEVICES = DeviceConfig(num_intra_threads=1, num_inter_threads=1)


class Planned(NamedTuple):
    settings: RunSettings
    budget: Budget | None = None  # If the steps were worked out from one.


def budget_minutes(layers: Sequence[Values]) -> float:
    """Of --train_minutes and --num_train_steps, the one that was given last applies."""
    for layer in reversed(layers):
        minutes = BudgetFlags.from_values(layer).train_minutes
        if minutes and "num_train_steps" in layer:
            raise InputError("Give --train_minutes or --num_train_steps, not both.")
        if "train_minutes" in layer or "num_train_steps" in layer:
            return minutes
    return 0.0


def plan(
    binary: Binary,
    layers: Sequence[Values],
    data_dir: str,
    devices: DeviceConfig,
    speed: Speed | None = None,
) -> Planned:
    """Resolves `layers`. Only a budget or --auto_size reads the data, and the machine's `speed`."""
    values = merge(layers)
    minutes = budget_minutes(layers)
    is_sized = BudgetFlags.from_values(values).auto_size
    # With a stand-in for what is still to be chosen, a mistake shows before any slow work.
    settings = binary.settings_from(stock.STAND_IN if is_sized else {}, *layers)
    if not minutes and not is_sized:
        return Planned(settings)
    if is_sized and not isinstance(settings, BlockSettings):
        raise InputError("--auto_size makes a block model, of `nmt-nas`.")
    if not data_dir:
        raise InputError("Missing --data_dir: the size and the steps depend on the corpus.")

    folder = DataFolder.open(Path(data_dir).expanduser())
    estimator = Estimator(folder, speed or machine_speed(devices, settings.training.precision))
    budget = Budget(estimator, minutes) if minutes else None
    chosen: Values = {}
    if is_sized:
        chosen = stock.choose(values, estimator, minutes)
        settings = binary.settings_from(chosen, *layers)
        if chosen:
            flags = (as_flag(name, settings.values()[name]) for name in chosen)
            _log.info("For this corpus and budget: %s", " ".join(flags))
    if budget:
        settings = budget.fit(cast(TranslationSettings, settings))
        _log.info("%s", budget.describe(settings))
    return Planned(settings, budget)
