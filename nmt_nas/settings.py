"""Frozen dataclasses whose fields carry their own help text and limits."""

import dataclasses
import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Self

from nmt_nas.errors import InputError

Values = Mapping[str, Any]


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
    """A field of a `Config`, from which the flag of the same name is generated."""
    bounds = {"at least": at_least, "at most": at_most, "above": above, "below": below}
    metadata = {
        "help": description,
        "choices": choices,
        "bounds": {name: bound for name, bound in bounds.items() if bound is not None},
    }
    return dataclasses.field(default=default, metadata=metadata)


def redefault(group: type["Config"], name: str, default: Any, choices: Collection[str] = ()) -> Any:
    """For a subclass of `group`: its field `name` with another default, and perhaps choices."""
    (metadata,) = (field.metadata for field in dataclasses.fields(group) if field.name == name)
    return dataclasses.field(
        default=default, metadata={**metadata, "choices": choices or metadata["choices"]}
    )


def merge(layers: Iterable[Values]) -> dict[str, Any]:
    """Later layers override earlier ones."""
    return {name: value for layer in layers for name, value in layer.items()}


_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_HOLDS = {
    "at least": lambda value, bound: value >= bound,
    "at most": lambda value, bound: value <= bound,
    "above": lambda value, bound: value > bound,
    "below": lambda value, bound: value < bound,
}


@dataclasses.dataclass(frozen=True)
class Config:
    """A group of settings. Names are unique across groups, so one flat mapping holds them all."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, choices = getattr(self, field.name), field.metadata["choices"]
            kind = type(field.default)
            if type(value) is not kind and (kind, type(value)) != (float, int):
                raise InputError(f"--{field.name} takes {_KINDS[kind]}, not {value!r}.")
            if choices:
                value = value.strip().lower()
                object.__setattr__(self, field.name, value)
            if choices and value not in choices:
                allowed = ", ".join(choice or "''" for choice in choices)
                raise InputError(f"--{field.name}={value} is not one of: {allowed}.")
            if isinstance(value, float) and not math.isfinite(value):
                raise InputError(f"--{field.name}={value} must be a finite number.")
            for name, bound in field.metadata["bounds"].items():
                if not _HOLDS[name](value, bound):
                    raise InputError(f"--{field.name}={value} must be {name} {bound}.")

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def pick(cls, values: Values) -> dict[str, Any]:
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


def describe_changes(saved: Values, wanted: Values) -> dict[str, str]:
    """Each setting that differs, with a phrase that says how."""
    return {
        name: f"--{name}={value} (saved: {saved[name]})"
        for name, value in wanted.items()
        if name in saved and saved[name] != value
    }
