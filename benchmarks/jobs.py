"""Runs contenders in turn, each job in a new process, and sums up what they measured."""

import dataclasses
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.contenders.timing import RESULT_MARK
from nmt_nas.errors import InputError, RunError
from nmt_nas.runtime import count_cores
from nmt_nas.settings import Config, Values, setting
from nmt_nas.text.data_folder import DataFolder

OURS = "nmt-nas"
Figures = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Bench(Config):
    """Benchmark"""

    data_dir: str = setting("", "Multi30k's tokenised files, from `nmt-nas prepare`.")
    subwords_dir: str = setting("", "The same, with --subword_option=spm --vocab_size=auto.")
    iwslt_dir: str = setting("", "IWSLT15, or a part of it, with its own vocabularies.")
    squad_dir: str = setting("", "A folder from `squad-nas prepare`.")
    peers: str = setting("", "name=command;... Only the one named original runs nas and children.")
    parts: str = setting("", "Which parts to run, separated by commas. Default: all that can.")
    rounds: int = setting(3, "Turns that each contender gets.", at_least=1)
    work_dir: str = setting("runs/benchmark", "Keeps the models that decoding is timed with.")
    results_file: str = setting("benchmarks/results/speed.json", "Each part replaces its entry.")

    @property
    def commands(self) -> dict[str, list[str]]:
        commands = {OURS: [sys.executable, "-m", "benchmarks.contenders.ours"]}
        for entry in filter(str.strip, self.peers.split(";")):
            name, _, command = entry.partition("=")
            if not command.strip():
                raise InputError(f"--peers takes name=command, not {entry!r}.")
            commands[name.strip()] = shlex.split(command)
        return commands

    def job(self, name: str, shape: str, work: str, settings: Values, **fields: Any) -> list[str]:
        """The command line of a job, which is its last argument, as JSON.

        `work` is train, decode, or fit: to train and keep the model that decoding uses.
        `fields` are untimed_steps and timed_steps, or warm_up_file and input_file.
        `stock/peers.py` adds two more kinds of work, race and translate.
        """
        data = self.data(shape)
        folder = self.model_dir(name, shape if work != "train" else f"{shape}.scratch")
        folder.mkdir(parents=True, exist_ok=True)
        job = {"work": work, "settings": settings, "threads": count_cores(), **fields}
        job |= {"data_dir": str(data.path), "src": data.config.src, "tgt": data.config.tgt}
        return [*self.commands[name], json.dumps({**job, "model_dir": str(folder)})]

    def data(self, shape: str) -> DataFolder:
        own = {"iwslt15": self.iwslt_dir, "stock": self.subwords_dir}
        return DataFolder.open(Path(own.get(shape, self.data_dir)))

    def model_dir(self, name: str, shape: str) -> Path:
        return Path(self.work_dir).resolve() / name / shape

    def alternate(self, jobs: Mapping[str, Sequence[str]]) -> dict[str, Figures]:
        """Medians over the rounds, and the lowest and highest rate."""
        found: dict[str, list[Figures]] = {label: [] for label in jobs}
        for _ in range(self.rounds):
            for label, command in jobs.items():
                found[label].append(measure(command))
                print(f"  {label}: {found[label][-1]}", file=sys.stderr, flush=True)
        return {
            label: {key: statistics.median(run[key] for run in runs) for key in runs[0]}
            | {"spread": [pick(run["rate"] for run in runs) for pick in (min, max)]}
            for label, runs in found.items()
        }


class Finished(NamedTuple):
    output: str
    seconds: float
    peak_megabytes: float


def execute(command: Sequence[object]) -> Finished:
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if status:
        raise RunError(f"{shlex.join(map(str, command))} failed:\n{output[-2000:]}")
    return Finished(output, seconds, usage.ru_maxrss / 1024)


def measure(command: Sequence[object]) -> Figures:
    finished = execute(command)
    result = json.loads(finished.output.rpartition(RESULT_MARK)[2].partition("\n")[0])
    return {**result, "peak_megabytes": finished.peak_megabytes}


def with_ratios(figures: dict[str, Figures]) -> dict[str, Figures]:
    """Gives each of our entries its rate as a multiple of the fastest peer's."""
    peers = [found["rate"] for label, found in figures.items() if not label.startswith(OURS)]
    for label, found in figures.items():
        if peers and label.startswith(OURS):
            found["times_the_fastest_peer"] = found["rate"] / max(peers)
    return figures


def as_flags(settings: Values) -> list[str]:
    return [f"--{name}={value}" for name, value in settings.items()]
