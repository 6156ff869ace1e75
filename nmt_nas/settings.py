"""Frozen dataclasses whose fields carry their own help text and limits."""

import dataclasses
import math
import operator
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Self

from nmt_nas.errors import InputError

Value = bool | int | float | str  # Of one setting.
Values = Mapping[str, Any]  # By the setting's name.
Field = dataclasses.Field[Any]

_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    tuple: "one or more texts",
}
_BOUNDS = {
    "at least": operator.ge,
    "at most": operator.le,
    "above": operator.gt,
    "below": operator.lt,
}
_SWITCH_WORDS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def setting(
    default: Any,
    description: str,
    *,
    choices: Collection[str] = (),
    at_least: float | None = None,
    at_most: float | None = None,
    above: float | None = None,
    below: float | None = None,
) -> Any:
    """Makes a field of a `Config`, from which the flag of the same name is generated.

    The default's type is the setting's. An empty tuple makes a flag that may be repeated.
    """
    bounds = {"at least": at_least, "at most": at_most, "above": above, "below": below}
    metadata = {
        "help": description,
        "choices": choices,
        "bounds": {name: bound for name, bound in bounds.items() if bound is not None},
    }
    return dataclasses.field(default=default, metadata=metadata)


def redefault(group: type["Config"], name: str, default: Any, choices: Collection[str] = ()) -> Any:
    """Copies a field of `group` for a subclass, with another default and perhaps other choices."""
    metadata = dict(fields_of([group])[name].metadata)
    if choices:
        metadata["choices"] = choices
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Config:
    """A group of settings. Names are unique across groups, so one flat mapping holds them all."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            self.normalize(field.name, _checked(field, getattr(self, field.name)))

    def normalize(self, name: str, value: Any) -> None:
        """Replaces a value by its usual spelling. Only `__post_init__` may call it."""
        object.__setattr__(self, name, value)

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def pick(cls, values: Values) -> dict[str, Any]:
        """Gives those of `values` that belong to this group."""
        return {name: values[name] for name in cls.names() if name in values}

    @classmethod
    def from_values(cls, values: Values) -> Self:
        """Takes this group's settings from `values`, and defaults for those that it lacks."""
        return cls(**cls.pick(values))

    def values(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def require(self, *names: str) -> None:
        missing = [f"--{name}" for name in names if not getattr(self, name)]
        if missing:
            raise InputError(f"Missing {', '.join(missing)}.")


Groups = Iterable[type[Config]]


def fields_of(groups: Groups) -> dict[str, Field]:
    return {field.name: field for group in groups for field in dataclasses.fields(group)}


def defaults_of(groups: Groups) -> dict[str, Any]:
    return {name: field.default for name, field in fields_of(groups).items()}


def merge(layers: Iterable[Values]) -> dict[str, Any]:
    """Joins layers of settings. Later layers override earlier ones."""
    return {name: value for layer in layers for name, value in layer.items()}


def parse_value(name: str, kind: type, text: str) -> Value:
    """Reads the value of the setting `name`, whose type is `kind`."""
    try:
        if kind is bool:
            return _SWITCH_WORDS[text.strip().lower()]
        value: Value = kind(text)
        return value
    except (KeyError, ValueError):
        raise InputError(f"--{name}={text[:60]} is not {_KINDS[kind]}.") from None


def as_flag(name: str, value: Value) -> str:
    """Spells a setting as a command line does."""
    if value is True:
        return f"--{name}"
    if value is False:
        return f"--no{name}"
    return f"--{name}={value}"


def describe_changes(saved: Values, wanted: Values) -> dict[str, str]:
    """Gives each setting that differs, with a phrase that says how."""
    return {
        name: f"--{name}={value} (saved: {saved[name]})"
        for name, value in wanted.items()
        if name in saved and saved[name] != value
    }


def _checked(field: Field, value: Any) -> Any:
    """Gives `value`, in lower case if it is one of several choices."""
    kind = type(field.default)
    if kind is tuple and isinstance(value, list):  # As JSON gives it back.
        value = tuple(value)
    is_whole_for_a_number = kind is float and type(value) is int
    if type(value) is not kind and not is_whole_for_a_number:
        raise InputError(f"--{field.name} takes {_KINDS[kind]}, not {value!r}.")
    if choices := field.metadata["choices"]:
        value = value.strip().lower()
        if value not in choices:
            allowed = ", ".join(choice or "''" for choice in choices)
            raise InputError(f"--{field.name}={value} is not one of: {allowed}.")
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"--{field.name}={value} must be a finite number.")
    for name, bound in field.metadata["bounds"].items():
        if not _BOUNDS[name](value, bound):
            raise InputError(f"--{field.name}={value} must be {name} {bound}.")
    return value
