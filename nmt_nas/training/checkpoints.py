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
from nmt_nas.files import write_lines
from nmt_nas.formats import VERSION_KEY, Format
from nmt_nas.training.config import BEST_FOLDER, TrainingConfig

_log = logging.getLogger(__name__)
Tensors = Mapping[str, np.ndarray]

STEM = "translate.ckpt"
# Its migrations take the tensors. The tutorial's checkpoints have no version, and count as 1.
FORMAT = Format()
AVERAGE_SUFFIX = "/ExponentialMovingAverage"
_PAUSE = "is_pause"  # Marks a checkpoint that an unbroken run would not have written.


class DamagedError(InputError):
    """A checkpoint that is missing, cut off or corrupt."""


def list_checkpoints(folder: Path) -> list[Path]:
    """Gives their prefixes, oldest first. Each is whole, since the index is written last."""
    names = (path.name for path in folder.glob("*.index"))
    matches = (re.fullmatch(rf"{re.escape(STEM)}-(\d+)\.index", name) for name in names)
    return [folder / f"{STEM}-{step}" for step in sorted(int(m[1]) for m in matches if m)]


def for_decoding(folder: Path, config: TrainingConfig, count: int = 1) -> list[Path]:
    """Gives up to `count` of the newest whole ones or, after early stopping, the best one."""
    prefixes = list_checkpoints(folder)
    if config.early_stopping_patience:
        prefixes = list_checkpoints(folder / BEST_FOLDER)[-1:] or prefixes
    if not prefixes:
        raise InputError(f"{folder} has no checkpoint yet.")
    newest_first = [prefix for prefix, _ in newest_whole(prefixes, count)]
    return newest_first[::-1]


def newest_whole(
    prefixes: Sequence[Path], count: int = 1, reader: Callable[[Path], Tensors] | None = None
) -> Iterator[tuple[Path, Tensors]]:
    """Reads `count` of them, newest first, and passes over damaged ones if any is whole."""
    damaged: list[DamagedError] = []
    found = 0
    for prefix in reversed(prefixes):
        try:
            tensors = (reader or read)(prefix)
        except DamagedError as error:
            damaged.append(error)
            continue
        if damaged:
            _log.warning("%s Using %s.", damaged[0], prefix.name)
            damaged.clear()
        yield prefix, tensors
        found += 1
        if found == count:
            return
    if damaged and not found:
        raise damaged[0]


def write(prefix: Path, tensors: Tensors) -> None:
    """Writes one, and names it in the folder's `checkpoint` file, where TensorFlow's tools look."""
    tensors = {**tensors, VERSION_KEY: np.array(FORMAT.version)}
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


def save(folder: Path, step: int, tensors: Tensors, keep: int, is_pause: bool = False) -> None:
    """Writes one, and keeps the newest `keep`. Those that the tutorial wrote are never deleted.

    A pause's checkpoint displaces no other, and goes when the next is written. So a run that has
    paused ends with the checkpoints of an unbroken one, and with the same mean of them.
    """
    prefix = folder / f"{STEM}-{step}"
    write(prefix, {**tensors, _PAUSE: np.array(True)} if is_pause else tensors)
    found = list_checkpoints(folder)
    # Any after this step were damaged, and the run went back past them.
    earlier = found[: found.index(prefix)]
    room = keep if is_pause else keep - 1
    for old in reversed(earlier):
        marks = _marks_of(old)
        if room and _PAUSE not in marks:
            room -= 1
        elif VERSION_KEY in marks:
            for path in sorted(folder.glob(f"{old.name}.*"), reverse=True):  # The index first.
                path.unlink()


def _marks_of(prefix: Path) -> set[str]:
    with contextlib.suppress(DamagedError), _reader(prefix) as reader:
        return {name for name in (VERSION_KEY, _PAUSE) if reader.has_tensor(name)}
    return set()


def read(prefix: Path) -> dict[str, np.ndarray]:
    with _reader(prefix) as reader:
        tensors = {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
    version = int(tensors.pop(VERSION_KEY, 1))
    return FORMAT.upgrade(tensors, version, prefix)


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
    """Puts each weight's moving average in its place, where there is one."""
    averaged = (name for name in tensors if name.endswith(AVERAGE_SUFFIX))
    return {**tensors, **{name.removesuffix(AVERAGE_SUFFIX): tensors[name] for name in averaged}}


def mean(checkpoints: Iterable[Tensors], names: Collection[str]) -> dict[str, np.ndarray]:
    """Averages the tensors with these names. Only one checkpoint is in memory at a time."""
    totals: dict[str, Any] = {}
    count = 0
    for tensors in checkpoints:
        count += 1
        totals = {name: totals.get(name, 0) + tensors[name] for name in names if name in tensors}
    return {name: np.asarray(total / count, np.float32) for name, total in totals.items()}


def values_of(variables: Mapping[str, tf.Variable]) -> dict[str, np.ndarray]:
    return {name: variable.numpy() for name, variable in variables.items()}
