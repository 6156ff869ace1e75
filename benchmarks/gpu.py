"""Checks that a GPU trains and translates as the CPU does, and prints its step times.

It needs no data. Without a GPU, it runs the GPU's kernels on the CPU.
"""

import dataclasses
import logging
import math
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from nmt_nas import api
from nmt_nas.cli.app import Command, exit_status
from nmt_nas.cli.flags import FlagGroups
from nmt_nas.cli.parser import Parser
from nmt_nas.errors import RunError
from nmt_nas.files import write_lines
from nmt_nas.settings import Config, Values, setting
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.devices import Devices, describe_in_use
from nmt_nas.training.trainer import StepReport
from nmt_nas.translation.data import ModelData
from nmt_nas.translation.run import TranslationRun
from nmt_nas.translation.settings import TranslationSettings

MODELS: dict[str, Values] = {
    "tutorial": {"encoder_type": "bi", "attention": "scaled_luong"},
    "searched": {"num_layers": 1, "cell": "nascell", "attention_program": "add,tanh,linear"},
    "blocks": {"blocks": "3x:conv+self+ffn/2x:conv+self+cross+ffn"},
}
# Each path draws its own dropout, so only a model without any can be compared.
_SHARED = {"dropout": 0.0, "infer_mode": "greedy", "tgt_max_len_infer": 5}
_WORDS = 4000
_PAIRS = 4000
_SENTENCES_TO_DECODE = 50
_COMPARED_STEPS = 2
_TOLERANCE = 1e-3
_LEAST_SAME_LINES = 0.9  # An untrained model has near ties, which rounding may tip.
_HEADING = "model     kernels  precision  first step  later steps  difference  same lines"


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Benchmark"""

    num_units: int = setting(256, "The models' width.", at_least=8)
    steps: int = setting(10, "Steps to time, on one batch.", at_least=_COMPARED_STEPS)
    precision: str = setting(
        "float32", "One to time as well.", choices=("float32", "bfloat16", "float16")
    )


class _Result(NamedTuple):
    reports: list[StepReport]
    lines: list[list[int]]  # Decoded before training.

    def difference(self, other: "_Result") -> float:
        """Is relative, and the largest among the first losses and gradient norms."""
        own, theirs = (
            np.array([(one.loss, one.grad_norm) for one in result.reports[:_COMPARED_STEPS]])
            for result in (self, other)
        )
        return float(np.abs(own / theirs - 1).max())


PARSER = Parser(lambda: FlagGroups((Flags,)))


def run(keywords: Values) -> None:
    flags = Flags.from_values(PARSER.read(keywords).values)
    Devices.local(DeviceConfig())
    # TF32 rounds more than the comparison allows. Training uses it unless --deterministic.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    logging.disable(logging.INFO)
    print(f"On {describe_in_use()}, against packed kernels on the CPU.\n{_HEADING}")
    with tempfile.TemporaryDirectory() as scratch:
        data = _random_corpus(Path(scratch))
        failures = [failure for name in MODELS for failure in _check(name, data, flags)]
    if failures:
        raise RunError(f"These differ from the CPU: {', '.join(failures)}.")
    print("In float32, all agree with the CPU.")


def _check(name: str, data: DataFolder, flags: Flags) -> Iterator[str]:
    """Prints a model's rows, and gives those that fail."""
    values = {**MODELS[name], **_SHARED, "num_units": flags.num_units}
    with tf.device("CPU"):
        reference = _train(data, {**values, "kernels": "packed"}, _COMPARED_STEPS)
    for kernels in ("packed", "xla", *(["cudnn"] if name == "tutorial" else [])):
        for precision in dict.fromkeys(("float32", flags.precision)):
            found = _train(
                data, {**values, "kernels": kernels, "precision": precision}, flags.steps
            )
            first, *later = (report.seconds for report in found.reports)
            difference = found.difference(reference)
            same = statistics.fmean(map(list.__eq__, found.lines, reference.lines))
            times = f"{first:8.1f} s  {1000 * statistics.median(later):8.1f} ms"
            print(f"{name:9} {kernels:8} {precision:10} {times}  {difference:10.1e}  {same:10.0%}")
            if precision == "float32" and (difference > _TOLERANCE or same < _LEAST_SAME_LINES):
                yield f"{name} with --kernels={kernels}"


def _train(folder: DataFolder, values: Values, steps: int) -> _Result:
    settings = api.NMT_NAS.settings_from(values)
    assert isinstance(settings, TranslationSettings)
    run = TranslationRun(settings, ModelData(folder, settings.data_request).for_training())
    sources = [list(range(3 + row, 13 + row)) for row in range(_SENTENCES_TO_DECODE)]
    lines = [best.ids for best, *_ in run.inference.decode(sources)]
    batch = next(iter(run.batches_from(0)))
    return _Result(list(run.trainer.run(lambda _: [batch] * steps, steps)), lines)


def _random_corpus(scratch: Path) -> DataFolder:
    """Its sentences have about the lengths of Multi30k's."""
    random = np.random.default_rng(0)
    lengths = np.ceil(random.lognormal(math.log(13), 0.3, _PAIRS)).astype(int)
    for language in ("src", "tgt"):
        words = (random.integers(_WORDS, size=length) for length in lengths)
        write_lines(scratch / f"train.{language}", (" ".join(map(str, one)) for one in words))
    text: Values = {"src": "src", "tgt": "tgt", "tokenized": True, "dev_size": 10}
    api.prepare(data_dir=scratch / "data", train_prefix=scratch / "train", **text)
    return DataFolder.open(scratch / "data")


if __name__ == "__main__":
    command = Command("benchmarks.gpu", "Parity with the CPU, and step times.", PARSER, run)
    sys.exit(exit_status(lambda: command.main("python -m", sys.argv[1:])))
