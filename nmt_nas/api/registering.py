"""The decorators with which a plugin, or a notebook, adds to what can be searched."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from nmt_nas import plugins
from nmt_nas.api.nmt_nas_binary import NMT_NAS
from nmt_nas.errors import InputError
from nmt_nas.search.table_task import TableTask
from nmt_nas.spaces import stack

_Added = TypeVar("_Added", bound=Callable[..., Any])


def register_op(name: str, arity: int = 1) -> Callable[[_Added], _Added]:
    """Adds an op to stack programs: an elementwise TensorFlow function without weights.

    One of two arguments must broadcast them. It gets the lower value of the stack first.
    """
    if arity not in (1, 2):
        raise InputError(f"An op takes 1 or 2 arguments, not {arity}.")
    _check_name(name, stack.is_built_in)

    def add(function: _Added) -> _Added:
        plugins.OPS[name] = plugins.Op(arity, function)
        return function

    return add


def register_sublayer(name: str) -> Callable[[_Added], _Added]:
    """Adds a subclass of `nmt_nas.api.sublayers.Sublayer`, for --blocks."""
    from nmt_nas.models.blocks.architecture import BUILT_IN  # It loads TensorFlow.

    _check_name(name, lambda name: name in BUILT_IN)
    return _adding_to(plugins.SUBLAYERS, name)


def register_space(name: str) -> Callable[[_Added], _Added]:
    """Adds a function that makes a `Space` from the search's settings, for --space."""
    _check_name(
        name, lambda name: name in NMT_NAS.space_settings.BUILT_IN.keys() - plugins.YIELD_TO_PLUGINS
    )
    return _adding_to(plugins.SPACES, name)


def register_strategy(name: str) -> Callable[[_Added], _Added]:
    """Adds a subclass of `Strategy`, for --strategy."""
    _check_name(
        name,
        lambda name: name in NMT_NAS.search_settings.STRATEGIES.keys() - plugins.YIELD_TO_PLUGINS,
    )
    return _adding_to(plugins.STRATEGIES, name)


def register_task(name: str) -> Callable[[_Added], _Added]:
    """Adds a subclass of `Task`, for --task."""
    _check_name(name, lambda name: name in (NMT_NAS.task.name, TableTask.name))

    def add(kind: Any) -> Any:
        kind.name = name
        plugins.TASKS[name] = kind
        return kind

    return add


def _adding_to(registry: dict[str, Any], name: str) -> Callable[[_Added], _Added]:
    def add(added: _Added) -> _Added:
        registry[name] = added
        return added

    return add


def _check_name(name: str, is_built_in: Callable[[str], bool]) -> None:
    """A name that only another binary has built in is refused when that binary meets it."""
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_]*", name)):
        raise InputError(f"{name!r} is not a name: use lower-case letters, digits and underscores.")
    if is_built_in(name):
        raise InputError(f"{name!r} is built in. Choose another name.")
