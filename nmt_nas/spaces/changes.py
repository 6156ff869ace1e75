"""Spaces whose members are a few changes to one known model, the *origin*."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.settings import Value
from nmt_nas.spaces.candidate import Candidate, spell, split_label
from nmt_nas.spaces.choice import Choice
from nmt_nas.spaces.diagram import Diagram
from nmt_nas.spaces.product import DecisionProduct
from nmt_nas.spaces.space import DecisionSpace, Space, pick

ORIGIN = "stock"
_OTHER = "other"


class Change(NamedTuple):
    """One setting that a member may change."""

    space: DecisionSpace
    usual: str  # The origin's value: an option of the first decision. Without one, all change it.
    chance: float = 0.2  # That a random member changes it.

    def odds(self) -> list[np.ndarray]:
        odds = self.space.odds()
        options = self.space.decisions[0]
        if self.usual and len(options) > 1:
            odds[0] = np.full(len(options), self.chance / (len(options) - 1))
            odds[0][options.index(self.usual)] = 1 - self.chance
        return odds


class Changes(DecisionProduct):
    """A member's string names only what it changes, so the origin's is `stock`."""

    def __init__(
        self, changes: Sequence[Change], late: Sequence[str] = (), economies: Sequence[str] = ()
    ) -> None:
        """`late` and `economies` are edits for a race's leader, each as name=value ..."""
        super().__init__([change.space for change in changes])
        self.changes = sorted(changes, key=lambda change: change.space.flag)
        self._usual = {change.space.flag: change.usual for change in changes if change.usual}
        self._late = self._applicable(late)
        self.economies = self._applicable(economies)
        self.origin = ORIGIN if len(self._usual) == len(changes) else ""

    def idle_flags(self, texts: Mapping[str, str]) -> Iterable[str]:
        """Names the settings that have no effect on the model which has these."""
        return ()

    def odds(self) -> list[np.ndarray]:
        return [odds for change in self.changes for odds in change.odds()]

    def draw(self, random: np.random.Generator) -> list[int]:
        while True:
            choices = [int(random.choice(len(odds), p=odds)) for odds in self.odds()]
            if not self.flaw(self.architecture(choices)):
                return choices

    def sample(self, random: np.random.Generator) -> str:
        return self.architecture(self.draw(random))

    def contains(self, architecture: str) -> bool:
        return DecisionSpace.contains(self, architecture)

    def edit(self, architecture: str, random: np.random.Generator) -> str:
        chances = np.array([change.chance for change in self.changes]) + 1e-9
        edited = self.changes[random.choice(len(chances), p=chances / chances.sum())].space
        changed = self._label(
            part.edit(text, random) if part is edited else text
            for part, text in self._pieces(architecture)
        )
        return architecture if self.flaw(changed) else changed

    def late_variants(self, architecture: str) -> list[str]:
        return [self.edited(architecture, edit) for edit in self._late]

    def edited(self, architecture: str, edit: Mapping[str, str]) -> str:
        texts = {part.flag: text for part, text in self._pieces(architecture)}
        return self._label({**texts, **edit}.values())

    def cache_key(self, architecture: str) -> str:
        return self.canonical(architecture)

    def candidate(self, architecture: str) -> Candidate:
        changed = self._changed(self.canonical(architecture))
        return Candidate({part.flag: part.value(text) for part, text in changed})

    def architecture_of(self, candidate: Mapping[str, Value]) -> str:
        return self._label(
            spell(candidate[flag]) if flag in candidate else self._usual[flag]
            for flag in self.flags
        )

    def key_of(self, candidate: Candidate) -> str | None:
        if set(candidate) | set(self._usual) != set(self.flags):
            return None
        return self.cache_key(self.architecture_of(candidate))

    def formula(self, architecture: str) -> str:
        return "\n".join(part.formula(text) for part, text in self._changed(architecture))

    def traits(self, architecture: str) -> list[str]:
        traits = []
        for part, text in self._changed(architecture):
            is_plain = part.flag in self._usual and isinstance(part, Choice)
            traits += [f"{part.flag}={text}"] if is_plain else part.traits(text)
        return traits

    def _applicable(self, edits: Sequence[str]) -> list[dict[str, str]]:
        """An edit leaves alone what the user has fixed or narrowed."""
        parts = (
            {flag: text for flag, text in split_label(edit).items() if flag in self._usual}
            for edit in edits
        )
        return list(filter(None, parts))

    def _changed(self, architecture: str) -> list[tuple[Space, str]]:
        pieces = self._pieces(architecture)
        return [(part, text) for part, text in pieces if text != self._usual.get(part.flag)]

    def _label(self, texts: Iterable[str]) -> str:
        named = dict(zip(self.flags, texts, strict=True))
        unchanged = set(self.idle_flags(named)) & set(self._usual)
        for part in self.parts:
            if part.canonical(named[part.flag]) == self._usual.get(part.flag):
                unchanged.add(part.flag)
        changed = {flag: text for flag, text in named.items() if flag not in unchanged}
        return Candidate(changed).label or ORIGIN

    def _pieces(self, architecture: str) -> list[tuple[Space, str]]:
        named = split_label(architecture)
        texts = {**self._usual, **named}
        if set(texts) != set(self.flags) or not (named or architecture.strip().lower() == ORIGIN):
            raise InputError(
                f"{architecture[:60]!r} is not {ORIGIN}, or name=value for some of: "
                f"{', '.join(self.flags)}."
            )
        return [(part, texts[part.flag]) for part in self.parts]


class NamedOr(DecisionSpace):
    """One of a few named values, or else any member of another space."""

    def __init__(self, flag: str, names: Sequence[str], others: DecisionSpace) -> None:
        self.flag = flag
        self.decisions = [[*names, _OTHER], *others.decisions]
        self._names = names
        self._others = others

    def canonical(self, architecture: str) -> str:
        name = architecture.strip().lower()
        return name if name in self._names else self._others.canonical(architecture)

    def join(self, words: Sequence[str]) -> str:
        return self._others.join(words[1:]) if words[0] == _OTHER else words[0]

    def split(self, architecture: str) -> list[str]:
        if architecture in self._names:
            return [architecture, *(options[0] for options in self._others.decisions)]
        return [_OTHER, *self._others.split(architecture)]

    def edit(self, architecture: str, random: np.random.Generator) -> str:
        first = pick(self.decisions[0], random)
        if first != _OTHER:
            return first
        if architecture in self._names:
            return self._others.sample(random)
        return self._others.edit(architecture, random)

    def flaw(self, architecture: str) -> str:
        return "" if architecture in self._names else self._others.flaw(architecture)

    def diagram(self, architecture: str) -> Diagram:
        return [] if architecture in self._names else self._others.diagram(architecture)

    def traits(self, architecture: str) -> list[str]:
        return [f"{self.flag}={architecture if architecture in self._names else 'any other'}"]
