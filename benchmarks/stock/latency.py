"""The formula behind --max_latency_ms, beside the decoding times of members of --space=model."""

import functools
import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.stock.trials import Lab, Row
from nmt_nas.api import NMT_NAS, planning
from nmt_nas.models.blocks.settings import BlockSettings
from nmt_nas.runtime import collect_garbage_less_often
from nmt_nas.spaces.model_space import ModelSpace
from nmt_nas.spaces.space import pick
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.cost import Load
from nmt_nas.training.devices import Devices
from nmt_nas.translation.budget import Estimator
from nmt_nas.translation.inference import Inference
from nmt_nas.translation.sides import read_sides

_SEEDS = range(100, 120)
_TIMED_CALLS = 9


def decoding_times(lab: Lab) -> None:
    """The formula's constants were set on other seeds than these."""
    layers = NMT_NAS.read("search", {"preset": "stock"}).layers
    planner = planning.plan(NMT_NAS, layers, lab.multi30k_dir, for_search=True).planner
    assert planner, "Stock always has one."
    space = ModelSpace()
    for seed in _SEEDS:
        random = np.random.default_rng(seed)
        minutes = pick((1, 4, 15, 60), random)
        candidate = space.candidate(space.sample(random))
        settings = planner.with_minutes(minutes).settings_for(candidate)
        key = {"seed": seed, "minutes": minutes, "changes": candidate.label}
        lab.table("latencies").row(key, functools.partial(_time_apart, planner.estimator, settings))


def _time_apart(estimator: Estimator, settings: BlockSettings) -> Row:
    """Works in a fork of this process, which has imported TensorFlow and has not started it."""
    sentence = estimator.median_sentence(settings)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        measured = pool.submit(_milliseconds, estimator, settings, sentence).result()
    assert estimator.core_speed, "A search's estimator has it."
    predicted = 1000 * estimator.core_speed.decoding_seconds(settings.decoding_cost(sentence))
    return {"predicted_ms": predicted, "ms": measured, "error": abs(predicted / measured - 1)}


def _milliseconds(estimator: Estimator, settings: BlockSettings, sentence: Load) -> float:
    collect_garbage_less_often()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    Devices.local(DeviceConfig(num_gpus=0, num_intra_threads=1, num_inter_threads=1))
    greedy = settings.from_values(settings.values(), {"infer_mode": "greedy"})
    sides = read_sides(estimator.folder, settings.vocabulary_plan)
    model = greedy.build_model(sides)
    model.initialize(seed=1)
    inference = Inference(model, [side.vocabulary for side in sides], greedy)
    # Random weights hardly ever choose the end marker, so the limit is the length.
    source = list(range(10, 10 + round(sentence.source_tokens)))
    seconds = []
    for _ in range(1 + _TIMED_CALLS):
        started = time.perf_counter()
        inference.decode([source], limits=[round(sentence.target_tokens)])
        seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds[1:])
