"""What every contender does with a job. The original needs Python 3.7, so this file keeps to it."""

from __future__ import annotations

import abc
import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

Job = SimpleNamespace  # `benchmarks/jobs.py` lists the fields.
RESULT_MARK = "result: "
_WARMUP_SHARE = 0.15
_HOLD_SHARE = 0.4


class Contender(abc.ABC):
    @abc.abstractmethod
    def steps(self) -> Iterator[int]:
        """Trains, and gives each step's real target words, end markers included."""

    def set_rate(self, rate: float) -> None:
        """Changes the learning rate between steps. Only a peer that races needs it."""
        raise NotImplementedError

    @abc.abstractmethod
    def save(self) -> None: ...

    @abc.abstractmethod
    def load(self) -> None: ...

    @abc.abstractmethod
    def decode(self, path: str) -> list[list[str]]:
        """The best tokens for each line of a tokenised file."""


def side(job: Job, name: str, language: str) -> str:
    return f"{job.data_dir}/{name}.{language}"


def words_of(job: Job, language: str) -> list[str]:
    """The vocabulary without its three markers, which each program spells in its own way."""
    return Path(side(job, "vocab", language)).read_text(encoding="utf-8").split("\n")[3:-1]


def step_limit(job: Job, source_length: Any) -> Any:
    """A peer that is being scored has our limit on a translation's tokens."""
    return 2 * source_length + 10 if job.work == "translate" else 80


def _train(contender: Contender, job: Job) -> dict[str, float]:
    steps = contender.steps()
    for _ in range(job.untimed_steps):
        next(steps)
    started = time.perf_counter()
    words = sum(next(steps) for _ in range(job.timed_steps))
    seconds = time.perf_counter() - started
    if job.work == "fit":
        contender.save()
    return {"rate": words / seconds, "seconds_a_step": seconds / job.timed_steps}


def _race(contender: Contender, job: Job) -> dict[str, float]:
    """Trains until `job.seconds` after `job.started`, and keeps the model.

    The rate follows the clock, up and then down to zero, so that no peer needs a count of steps.
    """
    steps = contender.steps()
    words = next(steps)
    first_step_ended = time.time()
    span = job.started + job.seconds - first_step_ended
    share = 0.0
    while share < 1:
        factor = min(share / _WARMUP_SHARE, (1 - share) / (1 - _HOLD_SHARE), 1)
        contender.set_rate(job.settings["learning_rate"] * factor)
        words += next(steps)
        share = (time.time() - first_step_ended) / span
    contender.save()
    return {"target_tokens": words}


def _translate(contender: Contender, job: Job) -> dict[str, float]:
    contender.load()
    outputs = contender.decode(job.input_file)
    text = "".join(" ".join(tokens) + "\n" for tokens in outputs)
    Path(job.output_file).write_text(text, encoding="utf-8")
    return {}


def _decode(contender: Contender, job: Job) -> dict[str, float]:
    contender.load()
    contender.decode(job.warm_up_file)
    started = time.perf_counter()
    outputs = contender.decode(job.input_file)
    seconds = time.perf_counter() - started
    return {"rate": len(outputs) / seconds, "length": sum(map(len, outputs)) / len(outputs)}


def main(make: Callable[[Job], Contender]) -> None:
    job = Job(**json.loads(sys.argv[-1]))
    work = {"decode": _decode, "race": _race, "translate": _translate}.get(job.work, _train)
    result = work(make(job), job)
    print(f"\n{RESULT_MARK}{json.dumps(result)}")
