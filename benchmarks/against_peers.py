"""Training and decoding, beside the peers."""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.jobs import OURS, Bench, Figures, as_flags, execute, with_ratios
from nmt_nas.files import write_lines
from nmt_nas.gpus import has_bfloat16
from nmt_nas.settings import Values
from nmt_nas.spaces.paper_spaces import TreeSpace
from nmt_nas.text.corpus import Corpus
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.lines import read_lines

_RECURRENT = {
    **{"num_layers": 2, "encoder_type": "bi", "attention": "scaled_luong"},
    **{"dropout": 0.2, "batch_size": 128},
}
SHAPES: dict[str, Values] = {
    "multi30k": {**_RECURRENT, "num_units": 256, "optimizer": "adam", "learning_rate": 0.001},
    "iwslt15": {**_RECURRENT, "num_units": 512, "optimizer": "sgd", "learning_rate": 1.0},
    "transformer": {
        **{"genome": ",".join(["E0:4:512"] * 3 + ["D0:4:4:512"] * 3), "share_vocab": False},
        **{"encoder_layers": 3, "decoder_layers": 3},
        **{"heads": 4, "inner_width": 512, "num_units": 256, "dropout": 0.2},
        **{"batch_tokens": 2048, "label_smoothing": 0.1, "length_penalty_weight": 0.0},
        **{"optimizer": "adam", "learning_rate": 0.0005, "warmup_steps": 0, "decay_scheme": ""},
    },
    # What `stock` chooses for Multi30k at T. The peers have no convolutions, and use AdamW.
    "stock": {
        **{"blocks": "4x:conv+self+ffn/3x:conv+self+cross+ffn", "num_sampled_softmax": 1000},
        **{"encoder_layers": 4, "decoder_layers": 3, "pre_norm": True, "share_vocab": True},
        **{"heads": 4, "inner_width": 256, "num_units": 128, "dropout": 0.11},
        **{"batch_tokens": 2100, "label_smoothing": 0.1, "weight_decay": 0.1},
        **{"optimizer": "muon", "learning_rate": 0.001},
    },
}
# Untimed, and timed.
_STEPS = {"multi30k": (6, 20), "iwslt15": (2, 6), "transformer": (6, 20), "stock": (10, 40)}
_FITTING_STEPS = 300  # Enough for translations of a usual length.


def _is_recurrent(shape: str) -> bool:
    return "heads" not in SHAPES[shape]


def _names(bench: Bench, shape: str) -> list[str]:
    return [name for name in bench.commands if name != "original" or _is_recurrent(shape)]


def _training_job(bench: Bench, name: str, shape: str, **changes: object) -> list[str]:
    untimed, timed = _STEPS[shape]
    settings = {**SHAPES[shape], **changes}
    return bench.job(name, shape, "train", settings, untimed_steps=untimed, timed_steps=timed)


def training(bench: Bench, shape: str) -> Figures:
    """Rates are real target words a second; that of the matrix is GFLOP/s."""
    jobs = {name: _training_job(bench, name, shape) for name in _names(bench, shape)}
    if has_bfloat16():
        jobs[f"{OURS} bfloat16"] = _training_job(bench, OURS, shape, precision="bfloat16")
    figures = bench.alternate({**jobs, "matrix": [sys.executable, "-m", "benchmarks.matrix_rate"]})
    matrix = figures.pop("matrix")
    if _is_recurrent(shape):
        data = bench.data(shape)
        corpus = Corpus(data.pairs("train"), data.vocabularies(), (50, 50))
        figures[f"{OURS} through nmt_nas.nmt"] = {"rate": _tutorial_rate(data, corpus, shape)}
        useful = figures[OURS]["rate"] * _flops_a_word(corpus, SHAPES[shape]["num_units"]) / 1e9
        figures[OURS] |= {
            "useful_gigaflops": useful,
            "share_of_matrix_rate": useful / matrix["rate"],
        }
    return {**with_ratios(figures), "matrix": matrix}


def _flops_a_word(corpus: Corpus, units: int) -> float:
    """In products with weights, forward and backward, for each real target word."""
    source_weights = 2 * (2 * 4) * units**2 + 2 * units**2  # Two LSTMs and the memory layer.
    target_weights = (3 * 4 + 2 * 4 + 3) * units**2 + units * len(corpus.target_vocabulary)
    return 6 * (target_weights + source_weights * _source_words_a_word(corpus))


def _source_words_a_word(corpus: Corpus) -> float:
    return float(corpus.source.lengths.sum() / (corpus.target.lengths + 1).sum())


def _tutorial_rate(data: DataFolder, corpus: Corpus, shape: str) -> float:
    """One run, from the second line of statistics in the binary's own log."""
    steps = _STEPS[shape][1]
    with tempfile.TemporaryDirectory() as scratch:
        for path in data.files("dev"):
            write_lines(Path(scratch) / path.name, list(read_lines(path))[:2])
        flags = {
            **SHAPES[shape],
            **tutorial_data_flags(data),
            **{"dev_prefix": f"{scratch}/dev", "out_dir": f"{scratch}/model"},
            **{"steps_per_stats": steps, "num_train_steps": 2 * steps},
        }
        log = execute([sys.executable, "-m", "nmt_nas.nmt", *as_flags(flags)]).output
    both_sides = 1000 * float(re.findall(r"  step \d+ .* wps ([\d.]+)K", log)[1])
    return both_sides / (1 + _source_words_a_word(corpus))


def tutorial_data_flags(data: DataFolder) -> Values:
    prefixes = {f"{name}_prefix": data.path / name for name in ("train", "dev", "vocab")}
    return {"src": data.config.src, "tgt": data.config.tgt, **prefixes}


def cells(bench: Bench) -> Figures:
    """Two random cells with 8 leaves, beside the original's NASCell."""
    jobs = {
        f"{OURS} random cell {seed}": _training_job(
            bench, OURS, "multi30k", cell=TreeSpace().sample(np.random.default_rng(seed))
        )
        for seed in range(2)
    }
    if "original" in bench.commands:
        jobs["original nas"] = _training_job(bench, "original", "multi30k", unit_type="nas")
    return with_ratios(bench.alternate(jobs))


def fit(bench: Bench, name: str, shape: str) -> None:
    marker = bench.model_dir(name, shape) / "fitted"
    if not marker.exists():
        settings = {**SHAPES[shape], **({"learning_rate": 0.002} if shape == "multi30k" else {})}
        steps = {"untimed_steps": 1, "timed_steps": _FITTING_STEPS - 1}
        execute(bench.job(name, shape, "fit", settings, **steps))
        marker.touch()


def decoding(bench: Bench, shape: str, beam_width: int) -> Figures:
    """Sentences a second, on the dev set. Each program decodes with a model that it trained."""
    source = DataFolder.open(Path(bench.data_dir)).files("dev")[0]
    for name in _names(bench, shape):
        fit(bench, name, shape)
    warm_up = Path(bench.work_dir).resolve() / "warm_up"
    write_lines(warm_up, list(read_lines(source))[:64])

    def job(name: str, batch_size: int) -> list[str]:
        mode = {"infer_mode": "beam_search" if beam_width else "greedy", "beam_width": beam_width}
        settings = {**SHAPES[shape], **mode, "infer_batch_size": batch_size}
        files = {"warm_up_file": str(warm_up), "input_file": str(source)}
        return bench.job(name, shape, "decode", settings, **files)

    jobs = {name: job(name, 32) for name in _names(bench, shape)}
    jobs |= {f"{OURS} at batch {size}": job(OURS, size) for size in (8, 128, 512)}
    return with_ratios(bench.alternate(jobs))
