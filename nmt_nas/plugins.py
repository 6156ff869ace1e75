"""What users have added by name: ops, sublayers, spaces, strategies and tasks.

Folders store only names.
"""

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
SUBLAYERS: dict[str, Any] = {}
SPACES: dict[str, Any] = {}
STRATEGIES: dict[str, Any] = {}
TASKS: dict[str, Any] = {}
FILES: dict[str, Path] = {}  # For each name that came from a file, that file.

_REGISTRIES: tuple[dict[str, Any], ...] = (OPS, SUBLAYERS, SPACES, STRATEGIES, TASKS)
_loaded: list[Path] = []
# The settings in which an added name can stand.
_NAMING_SETTINGS = (
    "attention_program",
    "blocks",
    "extra_ops",
    "baselines",
    "start_from",
    "warm_start_from",
    "space",
    "vary",
    "strategy",
    "task",
)
# Built-in names that are younger than plugins. One that has such a name must go on working.
YIELD_TO_PLUGINS = {"model", "tpe"}


def load(path: Path) -> None:
    """Runs a plugin's file, once."""
    path = path.resolve()
    if path in _loaded:
        return
    spec = importlib.util.spec_from_file_location(f"nmt_nas_plugin_{len(_loaded)}", path)
    if not (path.is_file() and spec and spec.loader):
        raise InputError(f"--plugin: {path} is not a Python file.")
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    known = _names()
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise InputError(f"{_place_of(error, path)}: {type(error).__name__}: {error}") from None
    # Its code travels with each job, so a cluster's workers need no copy of the file.
    cloudpickle.register_pickle_by_value(module)
    FILES.update(dict.fromkeys(_names() - known, path))
    _loaded.append(path)


def forget_all() -> None:
    for registry in (*_REGISTRIES, FILES):
        registry.clear()
    _loaded.clear()


def beside(built_in: Mapping[str, Any], added: Mapping[str, Any]) -> dict[str, Any]:
    """Joins a binary's own spaces, strategies or tasks with one of the registries above."""
    if taken := (built_in.keys() & added.keys()) - YIELD_TO_PLUGINS:
        raise InputError(f"A plugin registers {min(taken)!r}, which is built in. Rename it.")
    return {**built_in, **added}


def origins(settings: Mapping[str, Any]) -> dict[str, str]:
    """Gives, for a folder to store, the added names that these settings use and their files."""
    text = " ".join(str(settings.get(name, "")) for name in _NAMING_SETTINGS)
    used = [word for word in re.findall(r"\w+", text.lower()) if word in _names()]
    return {name: FILES[name].name if name in FILES else "" for name in used}


def require(needed: Mapping[str, str], folder: Path) -> None:
    """Checks what `origins` gave. A folder never makes us import anything."""
    for name, origin in needed.items():
        if name not in _names():
            hint = f"Add --plugin={origin}." if origin else "Register it first, or add --plugin."
            raise InputError(f"{folder} needs {name!r}, which comes from a plugin. {hint}")


def as_flags() -> list[str]:
    """Gives the flags that load the same files in another command, from any working folder."""
    return [f"--plugin={path}" for path in _loaded]


def _names() -> set[str]:
    return {name for registry in _REGISTRIES for name in registry}


def _place_of(error: Exception, path: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    return f"{path}, line {lines[-1]}" if lines else str(path)
