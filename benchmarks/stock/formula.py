"""The cost formula beside the step times of random architectures."""

import functools
import itertools
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.stock.trials import Lab, Row
from nmt_nas.models.blocks.settings import BlockSettings
from nmt_nas.runtime import collect_garbage_less_often
from nmt_nas.settings import Values
from nmt_nas.spaces.block_space import BlockSpace
from nmt_nas.spaces.space import pick
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.devices import Devices
from nmt_nas.training.speed import machine_speed
from nmt_nas.translation.budget import Estimator
from nmt_nas.translation.data import ModelData
from nmt_nas.translation.run import TranslationRun

_UNTIMED_STEPS = 4
_TIMED_STEPS = 8


def draw_model(seed: int) -> Values:
    random = np.random.default_rng(seed)
    return {
        "blocks": BlockSpace().sample(random),
        "num_units": pick((64, 96, 128, 192, 256), random),
        "batch_tokens": pick((1024, 2048, 4096), random),
        "num_sampled_softmax": pick((0, 1000), random),
        "optimizer": pick(("adam", "muon"), random),
        "norm": pick(("rms", "layer"), random),
    }


def step_times(lab: Lab) -> None:
    """The formula's constants were set on other seeds than these."""
    for seed in range(50):
        values = draw_model(seed)
        work = functools.partial(time_apart, lab.multi30k_dir, values, DeviceConfig())
        lab.table("step_times").row({"seed": seed, **values}, work)


def time_apart(data_dir: str, values: Values, devices: DeviceConfig) -> Row:
    """Works in a fork of this process, which has imported TensorFlow and has not started it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(_time, data_dir, values, devices).result()


def _time(data_dir: str, values: Values, devices: DeviceConfig) -> Row:
    collect_garbage_less_often()
    folder = DataFolder.open(Path(data_dir))
    settings = BlockSettings.from_values(values)
    estimate = Estimator(folder, machine_speed(devices, "float32")).estimate(settings)
    data = ModelData(folder, settings.data_request).for_training()

    started = time.perf_counter()
    run = TranslationRun(settings, data, Devices.open(devices))
    reports = run.trainer.run(run.batches_from)
    next(reports)
    tracing_seconds = time.perf_counter() - started
    timed = itertools.islice(reports, _UNTIMED_STEPS, _UNTIMED_STEPS + _TIMED_STEPS)
    seconds = statistics.fmean(report.seconds for report in timed)
    return {
        "predicted_seconds": estimate.step_seconds,
        "seconds": seconds,
        "error": abs(estimate.step_seconds / seconds - 1),
        "tracing_seconds": tracing_seconds,
    }
