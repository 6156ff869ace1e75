"""Runs one of a binary's commands, and turns its errors into messages and exit statuses."""

import dataclasses
import json
import os
import shlex
import sys
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import nmt_nas
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.console import show_logs
from nmt_nas.errors import InputError, RunError
from nmt_nas.runtime import collect_garbage_less_often
from nmt_nas.settings import Config

_HELP = {"-h", "-help", "--help", "--helpshort"}


@dataclasses.dataclass(frozen=True)
class Command:
    name: str
    summary: str
    run: Callable[[Given, Parser], None]
    main_groups: Sequence[type[Config]]  # Shown by --help.
    other_groups: Sequence[type[Config]] = ()  # What presets set; shown by --helpfull.

    @property
    def groups(self) -> list[type[Config]]:
        return [*self.main_groups, *self.other_groups]


def run_binary(
    binary: str, commands: Sequence[Command], arguments: Sequence[str] | None, presets: str = ""
) -> int:
    given = sys.argv[1:] if arguments is None else arguments
    resumes = given and given[0] in ("search", "train", "compare")
    return exit_status(
        lambda: _dispatch(binary, commands, given, presets),
        shlex.join([binary, *given]) if resumes else "",
    )


def exit_status(work: Callable[[], None], resume_with: str = "") -> int:
    """0 done, 1 a run failed, 2 bad flags or input, 130 interrupted."""
    show_logs()
    collect_garbage_less_often()
    try:
        work()
    except BrokenPipeError:  # The reader has all it wants, as after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        bad_path = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError)
        return 2 if isinstance(error, (InputError, PermissionError, *bad_path)) else 1
    except KeyboardInterrupt:
        hint = f" To go on, run:\n  {resume_with}" if resume_with else ""
        print(f"Interrupted.{hint}", file=sys.stderr)
        return 130
    return 0


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def _dispatch(
    binary: str, commands: Sequence[Command], arguments: Sequence[str], presets: str
) -> None:
    by_name = {command.name: command for command in commands}
    name, *rest = arguments or ["--help"]
    if name == "--version":
        print(f"{binary} {nmt_nas.__version__}")
    elif name in _HELP | {"help", "--helpfull"}:
        print(f"usage: {binary} COMMAND [--help] [flags]\n")
        print("\n".join(f"  {command.name:10} {command.summary}" for command in commands))
    elif name not in by_name:
        raise InputError(f"Unknown command {name!r}. Commands: {', '.join(by_name)}.")
    else:
        run_command(binary, by_name[name], rest, commands, presets)


def run_command(
    binary: str,
    command: Command,
    arguments: Sequence[str],
    siblings: Sequence[Command],
    presets: str = "",
) -> None:
    """Presets and flagfiles may also hold the flags of `siblings`."""
    all_groups = [group for other in (*siblings, command) for group in other.groups]
    parser = Parser(command.groups, all_groups, presets)
    if (_HELP | {"--helpfull"}).intersection(arguments):
        print(_help(binary, command, parser.presets.names(), full="--helpfull" in arguments))
    else:
        command.run(parser.parse(arguments), parser)


def _help(binary: str, command: Command, preset_names: list[str], full: bool) -> str:
    lines = [f"usage: {binary} {command.name} [flags]", "", command.summary]
    for group in command.groups if full else command.main_groups:
        lines += ["", f"{group.__doc__}:"]
        for field in dataclasses.fields(group):
            choices = "|".join(choice or "''" for choice in field.metadata["choices"])
            default = f" Default: {field.default}." if field.default else ""
            usage = (
                f"--[no]{field.name}"
                if isinstance(field.default, bool)
                else f"--{field.name}={choices}"
            )
            text = f"  {usage:27} {field.metadata['help']}{default}"
            lines.append(textwrap.fill(text, 100, subsequent_indent=" " * 30))
    if command.other_groups:
        presets = f"--preset= takes {', '.join(preset_names)}. --flagfile= reads your own."
        presets += " --plugin= loads a file of your own ops, strategies or tasks."
        more = "" if full else " Each setting in a preset is also a flag: see --helpfull."
        lines += ["", textwrap.fill(presets + more, 100)]
    return "\n".join(lines)
