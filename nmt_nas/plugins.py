"""What users have added by name: ops, strategies and tasks. Folders store only the names."""

import importlib.util
import re
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from nmt_nas.errors import InputError


class Op(NamedTuple):
    arity: int
    function: Callable[..., Any]


OPS: dict[str, Op] = {}
STRATEGIES: dict[str, Any] = {}
TASKS: dict[str, Any] = {}
ORIGINS: dict[str, str] = {}  # For a name from a file, that file's name.
_loaded: set[Path] = set()
_NAMING = (
    *("attention_program", "extra_ops", "baselines", "start_from", "warm_start_from"),
    *("strategy", "task"),
)


def load(path: Path) -> None:
    """Runs a plugin's file, once."""
    path = path.resolve()
    if path in _loaded:
        return
    spec = importlib.util.spec_from_file_location(f"nmt_nas_plugin_{len(_loaded)}", path)
    if not (path.is_file() and spec and spec.loader):
        raise InputError(f"--plugin: {path} is not a Python file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    known = _names()
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise InputError(f"{path}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from None
    # Its code travels with each job, so a cluster's workers need no copy of the file.
    cloudpickle.register_pickle_by_value(module)
    ORIGINS.update(dict.fromkeys(_names() - known, path.name))
    _loaded.add(path)


def origins(settings: Mapping[str, Any]) -> dict[str, str]:
    """For a folder to store: the added names that these settings use, and their files."""
    words = re.findall(r"\w+", " ".join(settings.get(name, "") for name in _NAMING).lower())
    return {word: ORIGINS.get(word, "") for word in words if word in _names()}


def require(needed: Mapping[str, str], folder: Path) -> None:
    """Checks what `origins` gave. A folder never makes us import anything."""
    for name, origin in needed.items():
        if name not in _names():
            hint = f" Add --plugin={origin}." if origin else " Register it first, or add --plugin."
            raise InputError(f"{folder} needs {name!r}, which comes from a plugin.{hint}")


def _names() -> set[str]:
    return {*OPS, *STRATEGIES, *TASKS}
