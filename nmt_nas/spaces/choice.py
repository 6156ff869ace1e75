"""The space of a setting that takes one of a few values."""

from collections.abc import Iterable, Sequence

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.settings import Value, parse_value
from nmt_nas.spaces.candidate import spell
from nmt_nas.spaces.space import DecisionSpace


class Choice(DecisionSpace):
    """For example, `Choice("num_units", [32, 64, 96])`."""

    def __init__(self, setting: str, options: Iterable[Value]) -> None:
        values = [option.item() if isinstance(option, np.generic) else option for option in options]
        kinds = {type(value) for value in values}
        if kinds == {int, float}:
            kinds = {float}
        if len(kinds) != 1 or not kinds <= {bool, int, float, str}:
            raise InputError(f"The options of {setting} must be all numbers, texts or booleans.")
        self.flag = setting
        (self._kind,) = kinds
        words = [self.canonical(spell(value)) for value in values]
        self.decisions = [list(dict.fromkeys(words))]

    def value(self, architecture: str) -> Value:
        return parse_value(self.flag, self._kind, architecture.strip())

    def canonical(self, architecture: str) -> str:
        return spell(self.value(architecture))

    def traits(self, architecture: str) -> list[str]:
        """The first option is that with which the others are compared."""
        word = self.canonical(architecture)
        return [] if word == self.decisions[0][0] else [f"{self.flag}={word}"]

    def join(self, words: Sequence[str]) -> str:
        (word,) = words
        return word

    def split(self, architecture: str) -> list[str]:
        return [self.canonical(architecture)]
