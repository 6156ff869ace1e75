"""Runs one of a binary's commands, and turns its errors into messages and exit statuses."""

import dataclasses
import json
import os
import shlex
import sys
from collections.abc import Callable, Sequence
from typing import Any

import nmt_nas
from nmt_nas.cli.help import help_text
from nmt_nas.cli.parser import Parser
from nmt_nas.console import show_logs
from nmt_nas.errors import InputError, RunError
from nmt_nas.runtime import claim_process
from nmt_nas.settings import Values

_HELP = {"-h", "-help", "--help", "--helpshort", "--helpfull"}
_RESUMABLE = ("auto", "search", "train", "compare")
_BAD_INPUT = (
    InputError,
    PermissionError,
    FileNotFoundError,
    FileExistsError,
    IsADirectoryError,
    NotADirectoryError,
)


@dataclasses.dataclass(frozen=True)
class Command:
    name: str
    summary: str
    parser: Parser
    run: Callable[[Values], None]  # Takes the flags, as keywords of the Python interface.

    def main(self, binary: str, arguments: Sequence[str]) -> None:
        if _HELP.isdisjoint(arguments):
            self.run(self.parser.keywords(arguments))
            return
        self.parser.load_plugins(arguments)
        full = "--helpfull" in arguments
        print(help_text(f"{binary} {self.name}", self.summary, self.parser, full))


def run_binary(binary: str, commands: Sequence[Command], arguments: Sequence[str] | None) -> int:
    given = sys.argv[1:] if arguments is None else arguments
    resume_with = shlex.join([binary, *given]) if given and given[0] in _RESUMABLE else ""
    return exit_status(lambda: _dispatch(binary, commands, given), resume_with)


def exit_status(work: Callable[[], None], resume_with: str = "") -> int:
    """Does the work. Gives 0 if done, 1 if a run failed, 2 for bad input, 130 if interrupted."""
    show_logs()
    claim_process()
    try:
        work()
    except BrokenPipeError:  # The reader has all it wants, as after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, _BAD_INPUT) else 1
    except KeyboardInterrupt:
        hint = f" To go on, run:\n  {resume_with}" if resume_with else ""
        print(f"Interrupted.{hint}", file=sys.stderr)
        return 130
    return 0


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def _dispatch(binary: str, commands: Sequence[Command], arguments: Sequence[str]) -> None:
    by_name = {command.name: command for command in commands}
    name, *rest = arguments or ["--help"]
    if name == "--version":
        print(f"{binary} {nmt_nas.__version__}")
    elif name == "help" or name in _HELP:
        print(f"usage: {binary} COMMAND [--help] [flags]\n")
        print("\n".join(f"  {command.name:10} {command.summary}" for command in commands))
    elif name in by_name:
        by_name[name].main(binary, rest)
    else:
        raise InputError(f"Unknown command {name!r}. Commands: {', '.join(by_name)}.")
