"""What a search space offers to strategies, the driver and reports.

Strategies handle the members of a space as strings, called architectures. Several strings may
describe one model: its *canonical form* is the one that stands for them all. `Space.candidate`
turns a string into the settings that it stands for.
"""

import abc
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from nmt_nas.settings import Value
from nmt_nas.spaces.candidate import Candidate, spell
from nmt_nas.spaces.diagram import Diagram

Option = TypeVar("Option")
_MUTATION_TRIES = 50


class Space(abc.ABC):
    """The values that a search may give to one setting. `product` joins several."""

    flag: str  # The setting's name.
    origin = ""  # The member that changes nothing, if there is one. A search proposes it first.

    @abc.abstractmethod
    def canonical(self, architecture: str) -> str:
        """Gives the canonical form, or raises an `InputError` that says what is wrong."""

    @abc.abstractmethod
    def contains(self, architecture: str) -> bool:
        """Tells whether a search of this space could propose it."""

    @abc.abstractmethod
    def sample(self, random: np.random.Generator) -> str:
        """Draws a member."""

    @abc.abstractmethod
    def edit(self, architecture: str, random: np.random.Generator) -> str:
        """Makes one small change, which may have no effect."""

    def neighbor(self, architecture: str, random: np.random.Generator) -> str:
        """Makes one small change that gives another child, if any is within reach."""
        key = self.cache_key(architecture)
        for _ in range(_MUTATION_TRIES):
            changed = self.edit(architecture, random)
            if self.cache_key(changed) != key:
                break
        return changed

    def cache_key(self, architecture: str) -> str:
        """Architectures with one key are trained once."""
        return self.canonical(architecture)

    def flaw(self, architecture: str) -> str:
        """Says why it is not worth training, if that can be told without training it."""
        return ""

    def formula(self, architecture: str) -> str:
        return f"{self.flag} = {architecture}"

    def diagram(self, architecture: str) -> Diagram:
        """Gives its boxes and arrows, or none if there is nothing to draw."""
        return []

    def traits(self, architecture: str) -> list[str]:
        """Names the choices that it has made, for a report to estimate the effect of each."""
        return []

    def late_variants(self, architecture: str) -> list[str]:
        """Gives the changes to it that only a race's last round is long enough to judge."""
        return []

    def name_of(self, canonical: str) -> str:
        """Gives the name by which users know it, if it has one."""
        return canonical

    @property
    def parts(self) -> Sequence["Space"]:
        """The spaces of one setting each that this one is made of."""
        return (self,)

    @property
    def flags(self) -> list[str]:
        return [part.flag for part in self.parts]

    def value(self, architecture: str) -> Value:
        """Gives the string as the setting takes it, which need not be as text."""
        return architecture

    def candidate(self, architecture: str) -> Candidate:
        """Gives the settings that the string stands for, in canonical form."""
        return Candidate({self.flag: self.value(self.canonical(architecture))})

    def architecture_of(self, candidate: Mapping[str, Value]) -> str:
        """Gives the string for a candidate that has this space's settings."""
        return spell(candidate[self.flag])

    def key_of(self, candidate: Candidate) -> str | None:
        """Gives a candidate's cache key, if it sets this space's settings and no others."""
        if set(candidate) != set(self.flags):
            return None
        return self.cache_key(self.architecture_of(candidate))


class DecisionSpace(Space):
    """A space whose members are a fixed list of categorical decisions, as a controller needs."""

    decisions: Sequence[Sequence[str]]  # The options of each decision, in order.

    @abc.abstractmethod
    def join(self, words: Sequence[str]) -> str:
        """Gives the string for one option of each decision."""

    @abc.abstractmethod
    def split(self, architecture: str) -> list[str]:
        """Undoes `join`."""

    def architecture(self, choices: Sequence[int]) -> str:
        """Gives the string for the index of an option of each decision."""
        pairs = zip(self.decisions, choices, strict=True)
        return self.join([options[choice] for options, choice in pairs])

    def choices(self, architecture: str) -> list[int]:
        """Undoes `architecture`."""
        pairs = zip(self.decisions, self.split(architecture), strict=True)
        return [options.index(word) for options, word in pairs]

    def contains(self, architecture: str) -> bool:
        canonical = self.canonical(architecture)
        try:
            choices = self.choices(architecture)
        except ValueError:
            return False
        return self.canonical(self.architecture(choices)) == canonical

    def odds(self) -> list[np.ndarray]:
        """Gives, for each decision, the chances with which `draw` takes its options."""
        return [np.full(len(options), 1 / len(options)) for options in self.decisions]

    def draw(self, random: np.random.Generator) -> list[int]:
        """Draws the index of an option of each decision."""
        return list(random.integers([len(options) for options in self.decisions]).tolist())

    def sample(self, random: np.random.Generator) -> str:
        return self.architecture(self.draw(random))

    def edit(self, architecture: str, random: np.random.Generator) -> str:
        words = self.split(architecture)
        position = random.integers(len(self.decisions))
        words[position] = pick(self.decisions[position], random)
        return self.join(words)

    def everything(self) -> Iterator[str]:
        """Gives each canonical form at least once."""
        return map(self.join, itertools.product(*self.decisions))


def pick(options: Sequence[Option], random: np.random.Generator) -> Option:
    return options[random.integers(len(options))]
