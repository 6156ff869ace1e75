"""Whole commands, on some input and on ten times as much."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.against_peers import SHAPES, fit, tutorial_data_flags
from benchmarks.jobs import OURS, Bench, Figures, as_flags, execute
from nmt_nas.files import write_lines
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.lines import read_lines


def _ratios(command: Callable[[int], Sequence[object]]) -> Figures:
    once, tenfold = (execute([sys.executable, "-m", *command(copies)]) for copies in (1, 10))
    return {
        "seconds": [once.seconds, tenfold.seconds],
        "peak_megabytes": [once.peak_megabytes, tenfold.peak_megabytes],
        "time_ratio": tenfold.seconds / once.seconds,
        "memory_ratio": tenfold.peak_megabytes / once.peak_megabytes,
    }


def scaling(bench: Bench) -> Figures:
    """`train` makes ten steps either way, so its figure is the cost of holding the corpus."""
    data = DataFolder.open(Path(bench.data_dir))
    model = bench.model_dir(OURS, "multi30k")
    fit(bench, OURS, "multi30k")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        languages = {"src": data.config.src, "tgt": data.config.tgt}
        for copies in (1, 10):
            for path in (*data.files("train"), *data.files("dev")):
                write_lines(scratch / f"{copies}{path.name}", list(read_lines(path)) * copies)
        for path in model.glob("*.ckpt*"):
            shutil.copy(path, scratch)
        source = f"dev.{data.config.src}"
        prepare = {**languages, "dev_prefix": data.path / "dev", "tokenized": True}
        prepare["vocab_prefix"] = data.path / "vocab"
        tutorial = {**SHAPES["multi30k"], **tutorial_data_flags(data)}
        tutorial |= {
            "ckpt": next(scratch.glob("*.index")).with_suffix(""),
            "inference_output_file": scratch / "out",
        }
        commands: dict[str, Callable[[int], Sequence[object]]] = {
            "prepare": lambda n: [
                *("nmt_nas", "prepare", *as_flags(prepare)),
                *(f"--train_prefix={scratch}/{n}train", f"--data_dir={scratch}/data{n}"),
            ],
            "train": lambda n: [
                *("nmt_nas", "train", "--preset=multi30k", "--num_train_steps=10"),
                *(f"--data_dir={scratch}/data{n}", f"--out_dir={scratch}/model{n}"),
            ],
            "translate": lambda n: [
                *("nmt_nas", "translate", f"--model_dir={model}"),
                f"--input_file={scratch}/{n}{source}",
            ],
            "nmt_nas.nmt decoding": lambda n: [
                *("nmt_nas.nmt", *as_flags(tutorial)),
                f"--inference_input_file={scratch}/{n}{source}",
            ],
        }
        return {label: _ratios(command) for label, command in commands.items()}
