"""A machine's speed, which turns a `Cost` into seconds. Imports no TensorFlow.

It is measured once and then kept, so that one command gives the same steps every time.
"""

import dataclasses
import hashlib
import json
import logging
import subprocess
import sys
from pathlib import Path
from typing import Self

from nmt_nas.errors import InputError, RunError
from nmt_nas.formats import Format
from nmt_nas.gpus import usable_gpus
from nmt_nas.runtime import cache_home, describe_machine
from nmt_nas.training.config import MUON_ITERATIONS, DeviceConfig, TrainingConfig
from nmt_nas.training.cost import Cost, DecodingCost

_log = logging.getLogger(__name__)
FORMAT = Format()
# The passes over the weights that an update makes.
_UPDATE_PASSES = {"sgd": 1, "adam": 2, "muon": 2}
# A model's ops take longer than the stopwatch's, which stay in the cache and have no shapes to work
# out. These factors were fitted to 27 block models, with a median error of 3%.
_TIMES_FOR_A_VALUE = 2.7
_TIMES_FOR_AN_OP = 3.0
_TIMES_FOR_A_LAUNCH = 0.15
# The same for decoding one sentence. One row makes poor use of a core. They follow a noisy fit to
# 56 models, with the call's share lowered to match the times of quick models beside stock's.
_LAUNCHES_OF_A_CALL = 1200
_TIMES_FOR_AN_ENCODER_LAUNCH = 0.24
_TIMES_FOR_A_DECODER_OP = 0.48
_TIMES_FOR_A_DECODER_WEIGHT = 4.2
_TIMES_FOR_AN_OUTPUT_WEIGHT = 1.8
# The same for CTranslate2 in float32, fitted to 14 models.
_ENGINE_TIMES_FOR_A_LAUNCH = 0.084
_ENGINE_TIMES_FOR_A_PRODUCT = 1.6
_ENGINE_TIMES_FOR_A_WEIGHT = 0.8


@dataclasses.dataclass(frozen=True)
class Speed:
    """The seconds for one unit of each kind of work, while every lane is at work."""

    product: float
    value: float
    launch: float
    tracing: float  # For one op. It also stands for the speed of all other work in Python.
    lanes: int

    def slower(self, factor: float) -> Self:
        seconds = (self.product, self.value, self.launch, self.tracing)
        product, value, launch, tracing = (factor * one for one in seconds)
        return type(self)(product, value, launch, tracing, self.lanes)

    def step_seconds(self, cost: Cost, training: TrainingConfig) -> float:
        """Predicts a step: the model's `cost`, and the update."""
        products = cost.products
        if training.optimizer == "muon":
            products += MUON_ITERATIONS * cost.orthogonalizing
        parts = self.lanes * training.accumulation_steps  # Each makes a whole gradient.
        values = cost.values + cost.weights * (_UPDATE_PASSES[training.optimizer] + parts)
        launches = _TIMES_FOR_AN_OP * cost.ops + _TIMES_FOR_A_LAUNCH * cost.launches
        return (
            products * self.product
            + _TIMES_FOR_A_VALUE * values * self.value
            + training.accumulation_steps * launches * self.launch
        )

    def decoding_seconds(self, cost: DecodingCost) -> float:
        """Predicts one sentence. This must be the speed of a single core."""
        launches = _LAUNCHES_OF_A_CALL + _TIMES_FOR_AN_ENCODER_LAUNCH * cost.encoder_launches
        launches += _TIMES_FOR_A_DECODER_OP * cost.steps * cost.decoder_ops
        values = _TIMES_FOR_A_DECODER_WEIGHT * cost.decoder_weights
        values += _TIMES_FOR_AN_OUTPUT_WEIGHT * cost.output_weights
        return launches * self.launch + cost.steps * values * self.value

    def ctranslate2_seconds(self, cost: DecodingCost) -> float:
        """Predicts what `decoding_seconds` does, for that engine."""
        weights = cost.decoder_weights + cost.output_weights
        step = _ENGINE_TIMES_FOR_A_LAUNCH * cost.decoder_ops * self.launch
        step += _ENGINE_TIMES_FOR_A_WEIGHT * weights * self.value
        return (
            _ENGINE_TIMES_FOR_A_PRODUCT * cost.encoder_products * self.product + cost.steps * step
        )


# About that of one core. It serves where only the ratio of two costs is wanted.
TYPICAL_SPEED = Speed(product=2e-11, value=2e-10, launch=2e-6, tracing=5e-4, lanes=1)


def speed_folder() -> Path:
    return cache_home() / "speed"


def speed_file(devices: DeviceConfig, precision: str) -> Path:
    key = json.dumps(
        [describe_machine(), len(usable_gpus(devices.num_gpus)), devices.values(), precision]
    )
    return speed_folder() / f"{hashlib.sha256(key.encode()).hexdigest()[:12]}.json"


def machine_speed(devices: DeviceConfig, precision: str) -> Speed:
    """Gives the kept measurement, or else makes one."""
    path = speed_file(devices, precision)
    if path.exists():
        try:
            return Speed(**FORMAT.read(path, "speed")["speed"])
        except (InputError, TypeError):
            raise InputError(f"{path} is damaged. Delete it, and try again.") from None

    _log.info("Measuring this machine's speed.")
    # In a process of its own, since TensorFlow's threads and devices can be set up only once.
    request = json.dumps({"devices": devices.values(), "precision": precision})
    command = [sys.executable, "-m", "nmt_nas.training.stopwatch", request]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode:
        raise RunError(f"Measuring the machine's speed failed:\n{finished.stderr[-1000:]}")
    measured = json.loads(finished.stdout)
    if measured["was_busy"]:
        _log.warning("Other programs are using the cores, so this measurement is not kept.")
    else:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            FORMAT.write(path, {"speed": measured["speed"]})
        except OSError as error:
            _log.warning("The measurement cannot be kept: %s", error)
    return Speed(**measured["speed"])
