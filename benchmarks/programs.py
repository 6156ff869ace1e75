"""The step time and memory of random programs and genomes, each in a process of its own."""

import itertools
import json
import multiprocessing
import resource
import statistics
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.against_peers import SHAPES
from benchmarks.contenders.timing import RESULT_MARK
from benchmarks.jobs import Figures
from nmt_nas.models.gnmt.settings import GnmtSettings
from nmt_nas.runtime import collect_garbage_less_often
from nmt_nas.settings import Values
from nmt_nas.spaces.paper_spaces import StackSpace
from nmt_nas.spaces.space import Space
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.devices import Devices
from nmt_nas.translation.data import ModelData, TrainingData
from nmt_nas.translation.run import TranslationRun
from nmt_nas.translation.settings import TranslationSettings
from squad import config as reader_config
from squad.binary import ReadingSpace
from squad.reader import Batch
from transga.config import TransformerSettings
from transga.space import GenomeSettings

_BASELINE_EVERY = 10


def _apart(work: Callable[..., Figures], *arguments: Any) -> Figures:
    """In a fork of this process, which has imported TensorFlow and has not started it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(work, *arguments).result()


def _time_steps(trainer: Any, batch: Any, count: int) -> Figures:
    """The median of `count` steps on one batch, after a first that traces."""
    collect_garbage_less_often()
    reports = itertools.islice(trainer.run(lambda _: itertools.repeat(batch)), 1, count + 1)
    seconds = statistics.median(report.seconds for report in reports)
    return {
        "seconds_a_step": seconds,
        "parameters": trainer.parameters,
        "examples_a_second": len(batch[0]) / seconds,
        "peak_megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def _translation_step(data: TrainingData, values: Values) -> Figures:
    kind: type[TranslationSettings] = GnmtSettings
    if "genome" in values:
        kind = TransformerSettings
    run = TranslationRun(kind.from_values(values), data, Devices.open(DeviceConfig()))
    return _time_steps(run.trainer, next(iter(run.batches_from(0))), 3)


def _compare(step: Callable[[str], Figures], baseline: str, programs: Sequence[str]) -> Figures:
    """Each program against the mean of the baseline's runs before and after its group."""
    baselines = [step(baseline)]
    rows = []
    for first in range(0, len(programs), _BASELINE_EVERY):
        group = [(program, step(program)) for program in programs[first : first + _BASELINE_EVERY]]
        baselines.append(step(baseline))
        seconds, peak = (
            statistics.fmean(run[key] for run in baselines[-2:])
            for key in ("seconds_a_step", "peak_megabytes")
        )
        rows += [
            (found["seconds_a_step"] / seconds, found["peak_megabytes"] / peak, program)
            for program, found in group
        ]
    times, memories, _ = zip(*rows, strict=True)
    return {
        "programs": len(rows),
        "baseline": {key: statistics.median(run[key] for run in baselines) for key in baselines[0]},
        "median_time_ratio": statistics.median(times),
        "worst_time_ratio": max(times),
        "worst_memory_ratio": max(memories),
        "slowest": max(rows)[2],
    }


def _draw(space: Space, count: int) -> list[str]:
    return [space.canonical(space.sample(np.random.default_rng(seed))) for seed in range(count)]


def translation(data_dir: str) -> Figures:
    shape = SHAPES["multi30k"]
    request = GnmtSettings.from_values(shape).data_request
    data = ModelData(DataFolder.open(Path(data_dir)), request).for_training()

    def step(program: str) -> Figures:
        attention = "luong" if program == "luong" else "stack"
        values = {"attention": attention, "attention_program": program.replace("luong", "")}
        return _apart(_translation_step, data, {**shape, **values})

    return _compare(step, "luong", _draw(StackSpace(), 50))


def genomes(data_dir: str) -> Figures:
    """A step's time for each parameter: random genomes, which the peers cannot express."""
    shape = SHAPES["transformer"]
    settings = TransformerSettings.from_values(shape)
    data = ModelData(DataFolder.open(Path(data_dir)), settings.data_request).for_training()

    def step(genome: str) -> Figures:
        found = _apart(_translation_step, data, {**shape, "genome": genome})
        return {**found, "seconds_a_step": found["seconds_a_step"] * 1e6 / found["parameters"]}

    space = GenomeSettings(min_blocks=2, max_blocks=4, width_choices="512,1024").build()
    figures = _compare(step, shape["genome"], _draw(space, 10))
    return {"seconds_are_for": "a million parameters", **figures}


def _reader_step(data_dir: str, values: Values, length: int) -> Figures:
    """The paper's size, on 32 real questions. Their contexts are repeated or cut to `length`."""
    devices = Devices.open(DeviceConfig())

    from squad.data_folder import DataFolder as ReadingFolder
    from squad.examples import ReadingData
    from squad.run import ReadingRun

    settings = reader_config.Settings.from_values(values)
    data = ReadingData.load(ReadingFolder.open(Path(data_dir)), settings.batches)
    batch = data.train.batch(np.random.default_rng(0).choice(len(data.train.lengths), 32))
    positions = np.arange(length) % batch.context_length[:, None]
    context = np.take_along_axis(batch.context, positions[..., None], 1)
    batch = Batch(context, np.full(32, length, np.int32), *batch[2:4], batch.span % length)
    return _time_steps(ReadingRun(settings, data, devices).trainer, batch, 2)


def reading(data_dir: str) -> Figures:
    """Random programs at SQuAD's usual 144 tokens, in one part; the paper's best at 400."""
    figures = _compare(
        lambda program: _apart(
            _reader_step, data_dir, {"attention_program": program, "accumulation_steps": 1}, 144
        ),
        "mul",
        _draw(ReadingSpace().build(), 5),
    )
    at_limit = _apart(_reader_step, data_dir, {"attention_program": "mul,conv,relu"}, 400)
    return {**figures, "mul,conv,relu at 400 tokens": at_limit}


if __name__ == "__main__":
    part = {"translation": translation, "reading": reading, "genomes": genomes}[sys.argv[1]]
    print(RESULT_MARK + json.dumps(part(sys.argv[2])))
