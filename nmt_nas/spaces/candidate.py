"""A candidate: the settings in which one model differs from the others of its study."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Self

from nmt_nas.errors import InputError
from nmt_nas.settings import Value

_NAME = re.compile(r"(?:^|\s)(\w+)\s*=")


class Candidate(Mapping[str, Value]):
    """Overrides of any settings, such as `attention_program=mul,tanh num_units=64`.

    It cannot be changed, and keeps its names sorted, so that equal candidates have one label, one
    JSON form and one digest. The empty candidate is the stock model.
    """

    def __init__(self, overrides: Mapping[str, Value] | None = None) -> None:
        self._overrides = dict(sorted((overrides or {}).items()))

    def __getitem__(self, name: str) -> Value:
        return self._overrides[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._overrides)

    def __len__(self) -> int:
        return len(self._overrides)

    def __hash__(self) -> int:
        return hash(tuple(self._overrides.items()))

    def __repr__(self) -> str:
        return f"Candidate({self._overrides})"

    @property
    def label(self) -> str:
        """How results show it, and how --baselines and --architectures take it."""
        return " ".join(f"{name}={spell(value)}" for name, value in self.items())

    @property
    def digest(self) -> str:
        """A name for its files. Comparison folders store it, so it must never change."""
        return hashlib.sha256(repr(list(self.items())).encode()).hexdigest()[:12]

    def to_json(self) -> str:
        return json.dumps(self._overrides)

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(json.loads(text))


def spell(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def split_label(label: str) -> dict[str, str]:
    """Gives the text of each setting that a label names, and nothing if it has no `name=`."""
    before, *pieces = _NAME.split(label)
    names = [name.lower() for name in pieces[::2]]
    if names and before.strip():
        raise InputError(f"{before.strip()[:40]!r} needs a name: write each setting as name=value.")
    if len(set(names)) < len(names):
        raise InputError(f"{label[:60]!r} names a setting twice.")
    return {name: text.strip() for name, text in zip(names, pieces[1::2], strict=True)}
