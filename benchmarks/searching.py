"""Children an hour, a worker's memory, and the driver's own cost."""

import csv
import dataclasses
import datetime
import sys
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil

from benchmarks.against_peers import tutorial_data_flags
from benchmarks.jobs import OURS, Bench, Figures, as_flags, execute, with_ratios
from nmt_nas.api import NMT_NAS
from nmt_nas.models.gnmt.settings import GnmtSettings
from nmt_nas.runtime import count_cores
from nmt_nas.search.config import RunConfig
from nmt_nas.search.study import Study
from nmt_nas.search.task import Job, Outcome, Task
from nmt_nas.settings import Values, merge
from nmt_nas.spaces.catalog import SpaceConfig
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.translation.search_task import TranslationTask
from nmt_nas.translation.sides import read_sides

_PRESET = "multi30k_attention"
# The original has no such flags, and ignores them: its child has input feeding and no bridge.
_NOT_THE_ORIGINALS = ("bridge", "input_feeding", "vocab_limit", "precision")


def _child() -> dict[str, Any]:
    preset = merge(NMT_NAS.preset_layers(_PRESET))
    return {name: preset[name] for name in GnmtSettings.names() if name in preset}


def _rows(study_dir: str) -> list[dict[str, str]]:
    with (Path(study_dir) / "results.csv").open() as file:
        return list(csv.DictReader(file))


def children(bench: Bench) -> Figures:
    """Runs an hour, from the command's start to its end. Ours are random programs and baselines."""
    with tempfile.TemporaryDirectory() as scratch:
        flags = [f"--data_dir={bench.data_dir}", f"--out_dir={scratch}/study", "--strategy=random"]
        run = execute(
            [
                sys.executable,
                "-m",
                "nmt_nas",
                "search",
                f"--preset={_PRESET}",
                *flags,
                "--max_children=17",
            ]
        )
        count = len(_rows(f"{scratch}/study"))
        figures = {OURS: {"rate": 3600 * count / run.seconds, "runs": count}}
        if "original" in bench.commands:
            figures["original"] = _original_children(bench, Path(scratch))
    return with_ratios(figures)


def _original_children(bench: Bench, scratch: Path) -> Figures:
    """One single-threaded process for each core, each with the dot product."""
    data = DataFolder.open(Path(bench.data_dir))
    child = _child()
    sides = read_sides(data, GnmtSettings.from_values(child).vocabulary_plan)
    for side, path in zip(sides, data.files("vocab"), strict=True):
        side.vocabulary.write(scratch / path.name)
    flags = {name: value for name, value in child.items() if name not in _NOT_THE_ORIGINALS}
    flags |= {**tutorial_data_flags(data), "vocab_prefix": scratch / "vocab", "num_gpus": 0}
    # It refuses Adam above this rate. The rate does not change its speed.
    flags |= {"learning_rate": 0.001, "num_intra_threads": 1, "num_inter_threads": 1}
    command = [*bench.commands["original"], "binary", *as_flags(flags)]
    started = time.perf_counter()
    with ThreadPoolExecutor(count_cores()) as pool:
        outputs = (f"--out_dir={scratch / str(core)}" for core in range(count_cores()))
        runs = list(pool.map(lambda output: execute([*command, output]), outputs))
    return {"rate": 3600 * len(runs) / (time.perf_counter() - started), "runs": len(runs)}


class WeighedTask(TranslationTask):
    """Also reports the memory of the worker that ran it."""

    def train(self, job: Job) -> Outcome:
        outcome = super().train(job)
        memory = {"megabytes": psutil.Process().memory_info().rss / 2**20}
        return dataclasses.replace(outcome, metrics={**outcome.metrics, **memory})


def worker_memory(bench: Bench) -> Figures:
    """One worker, and children of ten steps: what a child leaves behind is its graphs."""
    child = GnmtSettings.from_values(_child(), {"num_train_steps": 10})
    task = WeighedTask.open(Path(bench.data_dir), child, "perplexity")
    task.metrics = ("perplexity", "megabytes")
    budget = RunConfig(max_children=200, workers=1)
    with tempfile.TemporaryDirectory() as scratch:
        Study(task, SpaceConfig(), NMT_NAS.search_group()("random"), budget, 1).run(Path(scratch))
        sizes = [float(row["megabytes"]) for row in _rows(scratch) if row["megabytes"]]
    return {"megabytes_after_20": sizes[20], "after_200": sizes[-1], "ratio": sizes[-1] / sizes[20]}


class MadeUpTask(Task):
    name = "made_up"
    metrics = ("perplexity",)

    def stock_candidate(self, flag: str) -> Values:
        return {flag: "lstm"}

    def train(self, job: Job) -> Outcome:
        score = 5 + zlib.crc32(str(job.candidate).encode()) / 2**32
        return Outcome("complete", metrics={"perplexity": score})


def driver(bench: Bench) -> Figures:
    """Wall time a child, with the queue, the store and PPO's updates, over 10,000 cells."""
    budget = RunConfig(max_children=10_000)
    study = Study(MadeUpTask(), SpaceConfig(space="tree"), NMT_NAS.search_group()(), budget, 1)
    with tempfile.TemporaryDirectory(dir=bench.work_dir) as scratch:
        study.run(Path(scratch))
        ends = [datetime.datetime.fromisoformat(row["finished"]) for row in _rows(scratch)]
    spans = {"children_100_to_1100": (100, 1100), "last_1000": (-1001, -1)}
    return {
        f"milliseconds_a_child_{name}": (ends[last] - ends[first]).total_seconds()
        for name, (first, last) in spans.items()
    }
