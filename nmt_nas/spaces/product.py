"""Several settings searched together. A member's string is its candidate's label."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.settings import Value
from nmt_nas.spaces.candidate import Candidate, split_label
from nmt_nas.spaces.space import DecisionSpace, Space, pick


def product(*spaces: Space) -> Space:
    """Makes the space of every combination. It has decisions if all of its parts have."""
    parts = [part for space in spaces for part in space.parts]
    flags = [part.flag for part in parts]
    if not parts or len(set(flags)) < len(flags):
        raise InputError(f"A product needs one space for each of its settings, and has {flags}.")
    if len(parts) == 1:
        return parts[0]
    with_decisions = [part for part in parts if isinstance(part, DecisionSpace)]
    if len(with_decisions) == len(parts):
        return DecisionProduct(with_decisions)
    return _Product(parts)


class _Product(Space):
    def __init__(self, parts: Sequence[Space]) -> None:
        self._parts = sorted(parts, key=lambda part: part.flag)  # As a label orders them.

    @property
    def parts(self) -> Sequence[Space]:
        return self._parts

    def canonical(self, architecture: str) -> str:
        return self._label(part.canonical(text) for part, text in self._pieces(architecture))

    def cache_key(self, architecture: str) -> str:
        return self._label(part.cache_key(text) for part, text in self._pieces(architecture))

    def contains(self, architecture: str) -> bool:
        return all(part.contains(text) for part, text in self._pieces(architecture))

    def flaw(self, architecture: str) -> str:
        flaws = (part.flaw(text) for part, text in self._pieces(architecture))
        return next(filter(None, flaws), "")

    def formula(self, architecture: str) -> str:
        return "\n".join(part.formula(text) for part, text in self._pieces(architecture))

    def traits(self, architecture: str) -> list[str]:
        return [trait for part, text in self._pieces(architecture) for trait in part.traits(text)]

    def sample(self, random: np.random.Generator) -> str:
        return self._label(part.sample(random) for part in self.parts)

    def edit(self, architecture: str, random: np.random.Generator) -> str:
        edited = pick(self.parts, random)
        return self._label(
            part.edit(text, random) if part is edited else text
            for part, text in self._pieces(architecture)
        )

    def candidate(self, architecture: str) -> Candidate:
        pieces = self._pieces(architecture)
        return Candidate({part.flag: part.candidate(text)[part.flag] for part, text in pieces})

    def architecture_of(self, candidate: Mapping[str, Value]) -> str:
        return self._label(part.architecture_of(candidate) for part in self.parts)

    def _label(self, texts: Iterable[str]) -> str:
        return Candidate(dict(zip(self.flags, texts, strict=True))).label

    def _pieces(self, architecture: str) -> list[tuple[Space, str]]:
        """Gives each part with its own string."""
        texts = split_label(architecture)
        if set(texts) != set(self.flags):
            pattern = " ".join(f"{flag}=..." for flag in self.flags)
            raise InputError(f"{architecture[:60]!r} is not of the form {pattern}")
        return [(part, texts[part.flag]) for part in self.parts]


class DecisionProduct(_Product, DecisionSpace):
    """Its decisions are those of each part in turn."""

    def __init__(self, parts: Sequence[DecisionSpace]) -> None:
        super().__init__(parts)
        self._deciding = sorted(parts, key=lambda part: part.flag)
        self.decisions = [options for part in self._deciding for options in part.decisions]

    def join(self, words: Sequence[str]) -> str:
        remaining = iter(words)
        return self._label(
            part.join(list(itertools.islice(remaining, len(part.decisions))))
            for part in self._deciding
        )

    def split(self, architecture: str) -> list[str]:
        texts = [text for _, text in self._pieces(architecture)]
        pairs = zip(self._deciding, texts, strict=True)
        return [word for part, text in pairs for word in part.split(text)]

    def everything(self) -> Iterator[str]:
        """The largest part changes slowest, since a search may never reach its end."""

        def combinations(parts: Sequence[DecisionSpace]) -> Iterator[dict[str, str]]:
            # Not `itertools.product`, which would first list every member of every part.
            if not parts:
                yield {}
                return
            for text in parts[0].everything():
                for others in combinations(parts[1:]):
                    yield {parts[0].flag: text, **others}

        largest_first = sorted(self._deciding, key=lambda part: -len(part.decisions))
        return (Candidate(texts).label for texts in combinations(largest_first))
