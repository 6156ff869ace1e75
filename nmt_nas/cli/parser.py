"""The one place that orders what a user gave: a preset, then flag files, then flags or keywords."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from nmt_nas.cli.flags import SOURCE_KINDS, FlagGroups, parse_arguments, unknown_flag
from nmt_nas.cli.presets import Presets, open_sources
from nmt_nas.errors import InputError
from nmt_nas.settings import Config, Groups, Value, Values, defaults_of, merge, parse_value

PathLike = str | os.PathLike[str]
# None leaves a setting as it would be without the keyword. A flag that repeats takes a sequence.
Keyword = Value | PathLike | Sequence[PathLike] | None


class Layer(NamedTuple):
    values: Values
    is_preset: bool


@dataclasses.dataclass(frozen=True)
class Given:
    """The settings that a user gave, and no defaults."""

    files: Sequence[Layer]  # Later ones override earlier ones.
    explicit: Values

    @property
    def from_files(self) -> list[Values]:
        return [layer.values for layer in self.files]

    @property
    def layers(self) -> list[Values]:
        return [*self.from_files, self.explicit]

    @property
    def values(self) -> dict[str, Any]:
        return merge(self.layers)

    @property
    def own_names(self) -> set[str]:
        """The settings that the user has named, and not through a preset."""
        own_files = [layer.values for layer in self.files if not layer.is_preset]
        return set(merge([*own_files, self.explicit]))

    def split_at_presets(self) -> tuple[list[Values], list[Values]]:
        """Gives the files up to the last preset, and those after it."""
        ends = [index + 1 for index, layer in enumerate(self.files) if layer.is_preset]
        end = max(ends, default=0)
        return self.from_files[:end], self.from_files[end:]


@dataclasses.dataclass(frozen=True)
class Parser:
    """Reads one command's settings. The groups come from functions, since plugins add to them."""

    groups: Callable[[], FlagGroups]
    # A file may hold these flags too, those of other commands. They are passed over.
    sibling_groups: Callable[[], Iterable[type[Config]]] = tuple
    presets: Presets = Presets()

    def load_plugins(self, arguments: Sequence[str]) -> None:
        named = parse_arguments(arguments, SOURCE_KINDS, skips_others=True)
        list(open_sources(named, self.presets))

    def keywords(self, arguments: Sequence[str]) -> dict[str, Any]:
        """Turns a command line into the keywords of the Python interface."""
        self.load_plugins(arguments)
        return parse_arguments(arguments, {**_kinds(self.groups().all), **SOURCE_KINDS})

    def read(self, keywords: Mapping[str, Keyword]) -> Given:
        """Checks keywords, and reads the files that they name."""
        present = {name: value for name, value in keywords.items() if value is not None}
        named = {
            name: _converted(name, kind, present.pop(name))
            for name, kind in SOURCE_KINDS.items()
            if name in present
        }
        files = list(open_sources(named, self.presets))

        own = _kinds(self.groups().all)
        for name in present.keys() - own.keys():
            raise unknown_flag(name, [*own, *SOURCE_KINDS])
        explicit = {name: _converted(name, own[name], value) for name, value in present.items()}

        # Two commands may read one flag in different ways, so another's values stay text.
        siblings = _kinds(self.sibling_groups()).items()
        allowed = {name: bool if kind is bool else str for name, kind in siblings}
        allowed |= {**own, **SOURCE_KINDS}
        layers = []
        for file in files:
            values = {name: value for name, value in file.parse(allowed).items() if name in own}
            layers.append(Layer(values, file.is_preset))
        return Given(layers, explicit)


def _kinds(groups: Groups) -> dict[str, type]:
    return {name: type(default) for name, default in defaults_of(groups).items()}


def _converted(name: str, kind: type, value: Any) -> Any:
    """Takes a keyword's value as its flag would: a path or a number may stand for text."""
    is_several = isinstance(value, list | tuple)
    if kind is tuple:
        return tuple(_converted(name, str, one) for one in (value if is_several else [value]))
    if is_several or isinstance(value, set | dict):
        raise InputError(f"--{name} takes one value, not a {type(value).__name__}.")
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    return parse_value(name, kind, text)
