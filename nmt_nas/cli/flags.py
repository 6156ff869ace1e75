"""Parses a command's flags, presets and flagfiles with absl."""

import dataclasses
import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from absl import flags

from nmt_nas import plugins
from nmt_nas.errors import InputError
from nmt_nas.settings import Config, Values, merge
from nmt_nas.text.lines import read_lines

Groups = Iterable[type[Config]]
_FLAGFILE = re.compile(r"^--?flagfile\b")
_DEFINE: dict[type, Callable[..., object]] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}


@dataclasses.dataclass(frozen=True)
class Given:
    """The settings that a user gave, and no defaults."""

    from_files: list[Values]  # Presets and flagfiles; later ones override earlier ones.
    explicit: Values
    has_preset: bool

    @property
    def layers(self) -> list[Values]:
        return [*self.from_files, self.explicit]

    @property
    def values(self) -> dict[str, Any]:
        return merge(self.layers)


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


class Parser:
    """A file may hold the flags of any of a binary's commands; a command takes its own from it."""

    def __init__(self, groups: Groups, all_groups: Groups, presets: str = "") -> None:
        self._own, self._all, self.presets = _fields(groups), _fields(all_groups), Presets(presets)

    def parse(self, arguments: Sequence[str]) -> Given:
        explicit, files = _parse(arguments, self._own, self.presets)
        layers = [layer for path in files for layer in self.read_file(path)]
        return Given(layers, explicit, has_preset=bool(files))

    def read_file(self, path: Path, parents: tuple[Path, ...] = ()) -> list[Values]:
        """The layers of the files that this one names, then its own."""
        if path.resolve() in parents:
            raise InputError(f"{path} includes itself.")
        layers: list[Values] = []
        values: dict[str, Any] = {}
        for number, line in enumerate(map(str.strip, read_lines(path)), start=1):
            if not line or line.startswith(("#", "//")):
                continue
            try:
                found, files = _parse([line], self._all, self.presets)
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
            values |= {name: value for name, value in found.items() if name in self._own}
            for included in files:
                layers += self.read_file(included, (*parents, path.resolve()))
        return [*layers, values]


def _fields(groups: Groups) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for group in groups for field in dataclasses.fields(group)}


def _parse(
    arguments: Sequence[str], fields: dict[str, dataclasses.Field[Any]], presets: Presets
) -> tuple[dict[str, Any], list[Path]]:
    """The flags that are present, and the files to read: the preset first. Loads any plugins."""
    values = flags.FlagValues()
    for name, field in fields.items():
        _DEFINE[type(field.default)](
            name, field.default, "", flag_values=values, module_name=__name__
        )
    flags.DEFINE_string("preset", "", "", flag_values=values, module_name=__name__)
    flags.DEFINE_multi_string("plugin", [], "", flag_values=values, module_name=__name__)
    # absl would splice a flagfile in by position; here an explicit flag wins wherever it stands.
    flags.DEFINE_multi_string("flag_file", [], "", flag_values=values, module_name=__name__)
    renamed = [_FLAGFILE.sub("--flag_file", argument) for argument in arguments]
    try:
        _, *positional = values(["", *renamed])
    except flags.UnrecognizedFlagError as error:
        known = [*fields, "preset", "plugin"]
        close = difflib.get_close_matches(error.flagname, known, n=1, cutoff=0.75)
        hint = f" Did you mean --{close[0]}?" if close else " See --help."
        raise InputError(f"Unknown flag --{error.flagname}.{hint}") from None
    except flags.Error as error:
        raise InputError(str(error)) from None
    if positional:
        raise InputError(f"Unexpected argument {positional[0]!r}. Write flags as --name=value.")
    for name in values.plugin:
        plugins.load(Path(name).expanduser())
    present = {name: values[name].value for name in fields if values[name].present}
    files = [presets.path(values.preset)] if values.preset else []
    return present, files + [Path(name).expanduser() for name in values.flag_file]
