"""Finds the source and the target among the named columns of a corpus file."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Self

from nmt_nas.errors import InputError
from nmt_nas.text.config import SIDES, SOURCE, TARGET, TextConfig
from nmt_nas.text.languages import language_named, language_of

Indices = tuple[int, int]  # Of the source's column and the target's, from 0.
_ROLES = (
    {"source", "src", "input", "original"},
    {"target", "tgt", "trg", "output", "translation", "reference"},
)
_TAG = re.compile(r"[a-z]{2}([-_][a-z]{2,4})?", re.IGNORECASE)
_MOST_WORDS_IN_A_NAME = 3
_MOST_CHARACTERS_IN_A_NAME = 40


@dataclasses.dataclass(frozen=True)
class Columns:
    """Says which two columns are wanted: those of --columns, or else those of the languages."""

    text: TextConfig
    given: tuple[str, ...] = ()

    @classmethod
    def parse(cls, flag: str, text: TextConfig) -> Self:
        if not flag.strip():
            return cls(text)
        given = tuple(part.strip() for part in flag.split(","))
        if len(given) != 2 or not all(given) or _key(given[0]) == _key(given[1]):
            raise InputError(
                f"--columns={flag} must give two columns, the source's and then the target's, "
                "as in --columns=German,English or --columns=2,1."
            )
        if "0" in given:
            raise InputError(f"--columns={flag}: the first column is number 1.")
        return cls(text, given)

    @property
    def numbers(self) -> Indices | None:
        """The columns, if both are given by number."""
        if not self.given or not all(map(str.isdecimal, self.given)):
            return None
        return int(self.given[SOURCE]) - 1, int(self.given[TARGET]) - 1

    def find(self, names: Sequence[str], where: object) -> Indices | None:
        """Gives the wanted columns, or None if `names` does not have both."""
        if not self.given:
            return self.find_by_language(names, where)
        return _one_each([_called(names, wanted) for wanted in self.given], names, where)

    def find_by_language(self, names: Sequence[str], where: object) -> Indices | None:
        """Looks for each side's own tag, then for its language, then for a word such as source."""
        exact = [_called(names, suffix) for suffix in self.text.suffixes]
        candidates = []
        for side in SIDES:
            in_language = [
                index
                for index, name in enumerate(names)
                if index not in exact[1 - side] and self.text.languages[side] in _languages_in(name)
            ]
            candidates.append(exact[side] or in_language)
        if not all(candidates):
            candidates = [
                [index for index, name in enumerate(names) if _role_in(name) in roles]
                for roles in _ROLES
            ]
        return _one_each(candidates, names, where)

    def is_other_header(self, names: Sequence[str]) -> bool:
        """Tells whether a row that lacks the wanted columns is a header all the same.

        No translated pair names two different languages, or a language and a role such as source.
        """
        cells = [name for name in names if name]
        if len(cells) != 2 or not all(map(_is_short, cells)):
            return False
        languages = {
            language_of(cell) if _TAG.fullmatch(cell) else language_named(cell) for cell in cells
        }
        if len(languages - {""}) < 2:
            has_role = any(_role_in(cell) in roles for cell in cells for roles in _ROLES)
            return has_role and any(languages)
        # Two bare codes may be two words, as the German "es" and the English "it" are.
        return min(map(len, cells)) > 3 or not languages.isdisjoint(self.text.languages)

    def not_found(self, names: Sequence[str], where: object) -> InputError:
        wanted = " and ".join(self.given or self.text.suffixes)
        return InputError(
            f"{where} has {_listed(names)}, where {wanted} are wanted. "
            "Choose the source and the target with --columns=NAME,NAME."
        )


def _key(name: str) -> str:
    return name.strip().casefold().replace("_", "-")


def _called(names: Sequence[str], wanted: str) -> list[int]:
    """Lists the columns of this name or number. The field translation.de is also called de."""
    if wanted.isdecimal() and 0 < int(wanted) <= len(names):
        return [int(wanted) - 1]
    whole = [index for index, name in enumerate(names) if _key(name) == _key(wanted)]
    ending = f".{_key(wanted)}"
    nested = [i for i, name in enumerate(names) if " " not in name and _key(name).endswith(ending)]
    return whole or nested


def _one_each(candidates: list[list[int]], names: Sequence[str], where: object) -> Indices | None:
    sources, targets = candidates
    if not sources or not targets or len({*sources, *targets}) < 2:
        return None
    if len(sources) > 1 or len(targets) > 1:
        rivals = [names[index] for index in sorted({*sources, *targets})]
        raise InputError(
            f"{where} has more than two columns that fit: {_listed(rivals)}. "
            "Choose the source and the target with --columns, by name or number."
        )
    return sources[0], targets[0]


def _is_short(name: str) -> bool:
    return len(name) <= _MOST_CHARACTERS_IN_A_NAME and len(name.split()) <= _MOST_WORDS_IN_A_NAME


def _languages_in(name: str) -> set[str]:
    """Finds de in names such as de-AT, German, Deutsch, text_de and Source (German)."""
    if not _is_short(name):
        return set()
    if _TAG.fullmatch(name):
        return {language_of(name)}
    parts = [part.strip() for part in re.split(r"[_.:()]", name)]
    return {*map(language_named, parts), *map(language_of, parts)} - {""}


def _role_in(name: str) -> str:
    """Gives source for Source, source_text and Source text."""
    return re.sub(r"[-_ ]?(text|sentence|segment)$", "", name.casefold().rpartition(".")[2])


def _listed(names: Sequence[str]) -> str:
    shown = [repr(name[:_MOST_CHARACTERS_IN_A_NAME]) for name in names[:12]]
    return ", ".join(shown)
