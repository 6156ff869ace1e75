"""What a search space offers to strategies and reports."""

import abc
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.settings import Config, setting
from nmt_nas.spaces.diagram import Diagram

Option = TypeVar("Option")
_MUTATION_TRIES = 50


class Space(abc.ABC):
    flag: str  # The setting that takes this space's strings.

    @abc.abstractmethod
    def canonical(self, architecture: str) -> str: ...

    @abc.abstractmethod
    def formula(self, architecture: str) -> str: ...

    @abc.abstractmethod
    def diagram(self, architecture: str) -> Diagram: ...

    def name_of(self, canonical: str) -> str:
        """The name by which users know it, if it has one."""
        return canonical

    def cache_key(self, architecture: str) -> str:
        """Architectures with one key are trained once."""
        return self.canonical(architecture)

    def flaw(self, architecture: str) -> str:
        """Why it is not worth training, if that can be told without training it."""
        return ""

    @abc.abstractmethod
    def contains(self, architecture: str) -> bool:
        """Whether a search with these settings could propose it."""

    @abc.abstractmethod
    def sample(self, random: np.random.Generator) -> str: ...

    def neighbor(self, architecture: str, random: np.random.Generator) -> str:
        """One small change away, and another child if any is within reach."""
        key = self.cache_key(architecture)
        for _ in range(_MUTATION_TRIES):
            if self.cache_key(changed := self.edit(architecture, random)) != key:
                break
        return changed

    @abc.abstractmethod
    def edit(self, architecture: str, random: np.random.Generator) -> str:
        """One small change, which may have no effect."""


class DecisionSpace(Space):
    """One that a controller can propose from, as a list of categorical decisions."""

    decisions: Sequence[Sequence[str]]  # The options of each decision, in order.

    @abc.abstractmethod
    def join(self, words: Sequence[str]) -> str:
        """The string for one option of each decision."""

    @abc.abstractmethod
    def split(self, architecture: str) -> list[str]:
        """The inverse of `join`."""

    def architecture(self, choices: Sequence[int]) -> str:
        return self.join([options[n] for options, n in zip(self.decisions, choices, strict=True)])

    def choices(self, architecture: str) -> list[int]:
        pairs = zip(self.decisions, self.split(architecture), strict=True)
        return [options.index(word) for options, word in pairs]

    def contains(self, architecture: str) -> bool:
        canonical = self.canonical(architecture)
        try:
            choices = self.choices(architecture)
        except ValueError:
            return False
        return self.canonical(self.architecture(choices)) == canonical

    def sample(self, random: np.random.Generator) -> str:
        return self.architecture(random.integers(list(map(len, self.decisions))).tolist())

    def edit(self, architecture: str, random: np.random.Generator) -> str:
        words, position = self.split(architecture), random.integers(len(self.decisions))
        words[position] = pick(self.decisions[position], random)
        return self.join(words)

    def everything(self) -> Iterator[str]:
        """Each canonical form at least once."""
        return map(self.join, itertools.product(*self.decisions))


@dataclasses.dataclass(frozen=True)
class SpaceSettings(Config, abc.ABC):
    max_parameters: int = setting(0, "Train no larger child; 0 sets no limit.", at_least=0)

    @abc.abstractmethod
    def build(self) -> Space: ...


def pick(options: Sequence[Option], random: np.random.Generator) -> Option:
    return options[random.integers(len(options))]


def listed(text: str) -> list[str]:
    """The architectures of a flag that takes several, separated by semicolons."""
    return list(filter(None, map(str.strip, text.split(";"))))


def canonical_list(space: Space, flag: str, text: str) -> list[str]:
    """`listed`, with an error that names the flag."""
    try:
        return list(map(space.canonical, listed(text)))
    except InputError as error:
        raise InputError(f"--{flag}: {error}") from None
