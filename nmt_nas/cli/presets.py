"""Presets and flag files: one flag a line, and perhaps the names of other such files."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from nmt_nas import plugins
from nmt_nas.cli.flags import SOURCE_KINDS, parse_arguments
from nmt_nas.errors import InputError
from nmt_nas.settings import Values
from nmt_nas.text.lines import read_lines

# What a shell would have taken apart, and a flag file would silently make part of a value.
_SHELL_HABITS = {
    r"\s--[a-z]": "has more than one flag. Give each its own line",
    r"\s(#|//)": "has a comment after its flag. Give the comment its own line",
    r"\\$": "ends in a backslash, which a flag file does not need",
    r"""^[^=]*=\s*(["']).*\1$""": "has quotes around its value, which a flag file does not need",
    r"^[^=]*(\s=|=\s)": "has a space beside its equals sign",
}


@dataclasses.dataclass(frozen=True)
class Presets:
    """A binary's presets: nmt-nas has the top of flags/, and each of the others a folder there."""

    folder: str = ""

    def names(self) -> list[str]:
        return sorted(path.stem for path in self._path().glob("*.flags"))

    def path(self, name: str) -> Path:
        if name.lower() not in self.names():
            raise InputError(f"There is no preset {name!r}. Presets: {', '.join(self.names())}.")
        return self._path() / f"{name.lower()}.flags"

    def _path(self) -> Path:
        return Path(str(resources.files("nmt_nas.presets"))) / self.folder


class FlagFile(NamedTuple):
    path: Path
    is_preset: bool
    lines: Mapping[int, str]  # Those with a flag, by their number.

    def parse(self, kinds: Mapping[str, type]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for number, line in self.lines.items():
            with _naming_line(self.path, number):
                found = parse_arguments([line], kinds)
            for name, value in found.items():
                is_repeatable = isinstance(value, tuple)
                values[name] = values.get(name, ()) + value if is_repeatable else value
        return values


def open_sources(
    named: Values, presets: Presets, parents: tuple[Path, ...] = ()
) -> Iterator[FlagFile]:
    """Gives the preset and the flag files that are `named`, each after those that it names.

    It also loads every plugin that it meets, since a plugin may add flags.
    """
    for name in named.get("plugin", ()):
        plugins.load(Path(name).expanduser())
    if named.get("preset"):
        yield from _open(presets.path(named["preset"]), True, presets, parents)
    for name in named.get("flagfile", ()):
        yield from _open(Path(name).expanduser(), False, presets, parents)


def _open(
    path: Path, is_preset: bool, presets: Presets, parents: tuple[Path, ...]
) -> Iterator[FlagFile]:
    if path.resolve() in parents:
        raise InputError(f"{path} includes itself.")
    lines = {}
    for number, line in enumerate(map(str.strip, read_lines(path)), start=1):
        if not line or line.startswith(("#", "//")):
            continue
        lines[number] = line
        with _naming_line(path, number):
            _refuse_shell_habits(line)
            named = parse_arguments([line], SOURCE_KINDS, skips_others=True)
            yield from open_sources(named, presets, (*parents, path.resolve()))
    yield FlagFile(path, is_preset, lines)


def _refuse_shell_habits(line: str) -> None:
    for pattern, complaint in _SHELL_HABITS.items():
        if re.search(pattern, line):
            raise InputError(f"{line[:60]} {complaint}.")


@contextlib.contextmanager
def _naming_line(path: Path, number: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}, line {number}: {error}") from None
