"""The Python interface: studies from a notebook, and what a plugin registers.

`search`, `compare` and `report` take their commands' flags as keyword arguments.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from nmt_nas import plugins
from nmt_nas.cli.app import Command
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.commands import compare as _compare
from nmt_nas.commands import report as _report
from nmt_nas.commands import search as _search
from nmt_nas.commands.studies import TRANSLATION, Subject
from nmt_nas.console import show_logs
from nmt_nas.errors import InputError, RunError
from nmt_nas.search.store import Run
from nmt_nas.search.strategies import BUILT_IN
from nmt_nas.search.strategies.base import Pause, Proposal, Strategy, StrategyState
from nmt_nas.search.task import Job, Outcome, Task
from nmt_nas.spaces import stack

if TYPE_CHECKING:
    from nmt_nas.search.compare.rows import Row

__all__ = [
    "InputError",
    "Job",
    "Outcome",
    "Pause",
    "Proposal",
    "RunError",
    "Strategy",
    "StrategyState",
    "Task",
    "compare",
    "register_op",
    "register_strategy",
    "register_task",
    "report",
    "search",
]
_Added = TypeVar("_Added", bound=Callable[..., Any])
_OUR_TASKS = ("translation", "reading", "transformer", "table")


class Studies:
    """One binary's three commands for studies, as functions."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self.commands = [module.command(subject) for module in (_search, _compare, _report)]

    def search(self, **flags: Any) -> list[Run]:
        """Runs or resumes a study. Gives its complete runs, baselines included, best first."""
        return _search.search(self._subject, *self._parse(self.commands[0], flags))[0]

    def compare(self, **flags: Any) -> list["Row"]:
        """Gives a row for each test metric and architecture."""
        return _compare.compare(self._subject, *self._parse(self.commands[1], flags))

    def report(self, **flags: Any) -> Path:
        return _report.report(self._subject, *self._parse(self.commands[2], flags))

    def _parse(self, command: Command, flags: dict[str, Any]) -> tuple[Given, Parser]:
        show_logs()
        all_groups = [group for other in self.commands for group in other.groups]
        parser = Parser(command.groups, all_groups, self._subject.presets)
        return parser.parse([f"--{name}={value}" for name, value in flags.items()]), parser


STUDIES = Studies(TRANSLATION)
search, compare, report = STUDIES.search, STUDIES.compare, STUDIES.report


def register_op(name: str, arity: int = 1) -> Callable[[_Added], _Added]:
    """Adds an op to stack programs: an elementwise TensorFlow function without weights.

    One of two arguments must broadcast them, and must not depend on their order.
    """
    if arity not in (1, 2):
        raise InputError(f"An op takes 1 or 2 arguments, not {arity}.")
    _check_name(name, stack.is_built_in)
    return _adding(lambda function: plugins.OPS.update({name: plugins.Op(arity, function)}))


def register_strategy(name: str) -> Callable[[_Added], _Added]:
    """Adds a subclass of `Strategy`, for --strategy."""
    _check_name(name, (*BUILT_IN, "ga").__contains__)
    return _adding(lambda kind: plugins.STRATEGIES.update({name: kind}))


def register_task(name: str) -> Callable[[_Added], _Added]:
    """Adds a subclass of `Task`, for --task."""
    _check_name(name, _OUR_TASKS.__contains__)

    def add(kind: Any) -> None:
        kind.name, plugins.TASKS[name] = name, kind

    return _adding(add)


def _check_name(name: str, is_taken: Callable[[str], bool]) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_]*", name)):
        raise InputError(f"{name!r} is not a name: use lower-case letters, digits and underscores.")
    if is_taken(name):
        raise InputError(f"{name!r} is built in. Choose another name.")


def _adding(add: Callable[[Any], None]) -> Callable[[_Added], _Added]:
    def decorator(added: _Added) -> _Added:
        add(added)
        return added

    return decorator
