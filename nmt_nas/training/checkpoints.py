"""Checkpoints: named tensors in TensorFlow's bundle format, under the tutorial's file names."""

import contextlib
import logging
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from nmt_nas.errors import InputError
from nmt_nas.files import check_version, write_lines
from nmt_nas.training.config import BEST_FOLDER, TrainingConfig

_log = logging.getLogger(__name__)
Tensors = Mapping[str, np.ndarray]

STEM = "translate.ckpt"
FORMAT_VERSION = 1
AVERAGE_SUFFIX = "/ExponentialMovingAverage"
_VERSION_NAME = "format_version"  # The tutorial's checkpoints lack it.


class DamagedError(InputError):
    """A checkpoint that is missing, cut off or corrupt."""


def list_checkpoints(folder: Path) -> list[Path]:
    """Prefixes, oldest first. The index is written last, so each of these was finished."""
    names = (path.name for path in folder.glob("*.index"))
    matches = (re.fullmatch(rf"{re.escape(STEM)}-(\d+)\.index", name) for name in names)
    return [folder / f"{STEM}-{step}" for step in sorted(int(m[1]) for m in matches if m)]


def for_decoding(folder: Path, config: TrainingConfig, count: int = 1) -> list[Path]:
    """Up to `count` of the newest whole ones or, after early stopping, the best one."""
    best = list_checkpoints(folder / BEST_FOLDER)[-1:] if config.early_stopping_patience else []
    if prefixes := best or list_checkpoints(folder):
        return [prefix for prefix, _ in newest_whole(prefixes, count)][::-1]
    raise InputError(f"{folder} has no checkpoint yet.")


def newest_whole(
    prefixes: Sequence[Path], count: int = 1, reader: Callable[[Path], Tensors] | None = None
) -> Iterator[tuple[Path, Tensors]]:
    """Reads `count` of them, newest first, and passes over damaged ones if any is whole."""
    damaged: list[DamagedError] = []
    for prefix in reversed(prefixes):
        try:
            tensors = (reader or read)(prefix)
        except DamagedError as error:
            damaged.append(error)
            continue
        if damaged:
            _log.warning("%s Using %s.", damaged[0], prefix.name)
        yield prefix, tensors
        damaged, prefixes, count = [], (), count - 1
        if not count:
            return
    if prefixes:
        raise damaged[0]


def write(prefix: Path, tensors: Tensors) -> None:
    """Also names it in the folder's `checkpoint` file, where TensorFlow's tools look."""
    tensors = {**tensors, _VERSION_NAME: np.array(FORMAT_VERSION)}
    prefix.parent.mkdir(exist_ok=True)
    for leftover in prefix.parent.glob(f"{STEM}*.tempstate*"):  # From a write that was cut off.
        leftover.unlink()
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=list(map(tf.constant, tensors.values())),
    )
    write_lines(prefix.parent / "checkpoint", [f'model_checkpoint_path: "{prefix.name}"'])


def save(folder: Path, step: int, tensors: Tensors, keep: int) -> None:
    """Keeps the newest `keep`. Those that the tutorial wrote are never deleted."""
    write(folder / f"{STEM}-{step}", tensors)
    found = list_checkpoints(folder)
    # Any after this step were damaged, and the run went back past them.
    for prefix in found[: found.index(folder / f"{STEM}-{step}") + 1][:-keep]:
        is_ours = False
        with contextlib.suppress(DamagedError), _reader(prefix) as reader:
            is_ours = reader.has_tensor(_VERSION_NAME)
        if is_ours:
            for path in sorted(folder.glob(f"{prefix.name}.*"), reverse=True):  # The index first.
                path.unlink()


def read(prefix: Path) -> dict[str, np.ndarray]:
    with _reader(prefix) as reader:
        tensors = {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
    check_version(prefix, int(tensors.pop(_VERSION_NAME, 0)), FORMAT_VERSION)
    return tensors


@contextlib.contextmanager
def _reader(prefix: Path) -> Iterator[Any]:
    # TensorFlow takes a checkpoint's path as a glob pattern, so it misses one with brackets.
    with tempfile.TemporaryDirectory() as scratch:
        link = Path(scratch) / "folder"
        link.symlink_to(prefix.parent.resolve())
        try:
            yield tf.train.load_checkpoint(str(link / prefix.name))
        except (tf.errors.OpError, RuntimeError, IndexError, ValueError):
            raise DamagedError(f"The checkpoint {prefix} is missing or damaged.") from None


def assign(variables: Mapping[str, tf.Variable], tensors: Tensors, prefix: Path) -> None:
    """Sets every variable from `tensors`, which were read from `prefix`."""
    for name, variable in variables.items():
        if name not in tensors:
            raise InputError(f"The checkpoint {prefix} does not fit the model: it lacks {name}.")
        if np.shape(tensors[name]) != tuple(variable.shape):
            raise InputError(
                f"The checkpoint {prefix} does not fit the model or its vocabulary: {name} has "
                f"shape {np.shape(tensors[name])} there and {tuple(variable.shape)} here."
            )
    for name, variable in variables.items():
        variable.assign(tensors[name])


def with_averages(tensors: Tensors) -> dict[str, np.ndarray]:
    """With each weight's moving average in its place, where there is one."""
    averaged = (name for name in tensors if name.endswith(AVERAGE_SUFFIX))
    return {**tensors, **{name.removesuffix(AVERAGE_SUFFIX): tensors[name] for name in averaged}}


def mean(checkpoints: Iterable[Tensors], names: Collection[str]) -> dict[str, np.ndarray]:
    """Of the tensors with these names. Only one checkpoint is in memory at a time."""
    totals: dict[str, Any] = {}
    count = 0
    for tensors in checkpoints:
        count += 1
        totals = {name: totals.get(name, 0) + tensors[name] for name in names if name in tensors}
    return {name: np.asarray(total / count, np.float32) for name, total in totals.items()}


def values_of(variables: Mapping[str, tf.Variable]) -> dict[str, np.ndarray]:
    return {name: variable.numpy() for name, variable in variables.items()}
