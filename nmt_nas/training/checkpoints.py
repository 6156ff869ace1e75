"""Checkpoints: named tensors in TensorFlow's bundle format, under the tutorial's file names."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from nmt_nas.errors import InputError

_STEM = "translate.ckpt-"


def list_checkpoints(folder: Path) -> list[Path]:
    """Prefixes, oldest first. The index is written last, so each of these was finished."""
    matches = (re.fullmatch(rf"{re.escape(_STEM)}(\d+)\.index", p.name) for p in folder.iterdir())
    return [folder / f"{_STEM}{step}" for step in sorted(int(m[1]) for m in matches if m)]


def save(folder: Path, step: int, variables: Mapping[str, tf.Variable], keep: int) -> None:
    tf.raw_ops.SaveV2(
        prefix=str(folder / f"{_STEM}{step}"),
        tensor_names=list(variables),
        shape_and_slices=[""] * len(variables),
        tensors=[variable.read_value() for variable in variables.values()],
    )
    for prefix in list_checkpoints(folder)[:-keep]:
        for path in sorted(folder.glob(f"{prefix.name}.*"), reverse=True):  # The index first.
            path.unlink()


def read(prefix: Path) -> dict[str, np.ndarray]:
    # TensorFlow takes a checkpoint's path as a glob pattern, so it misses one with brackets.
    with tempfile.TemporaryDirectory() as scratch:
        link = Path(scratch) / "folder"
        link.symlink_to(prefix.parent.resolve())
        try:
            reader = tf.train.load_checkpoint(str(link / prefix.name))
            return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
        except (tf.errors.OpError, RuntimeError, IndexError):
            raise InputError(f"The checkpoint {prefix} is missing or damaged.") from None


def assign(
    variables: Mapping[str, tf.Variable], tensors: Mapping[str, np.ndarray], prefix: Path
) -> None:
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
