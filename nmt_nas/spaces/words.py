"""What the parsers of architecture strings share."""

from collections.abc import Iterable

from nmt_nas.errors import InputError


def split_words(text: str) -> list[str]:
    return [word.strip().lower() for word in text.split(",")]


def unexpected(kind: str, words: list[str], index: int, allowed: Iterable[str]) -> InputError:
    return InputError(
        f"Cannot parse the {kind}: position {index + 1} is {words[index][:40]!r}. "
        f"Allowed there: {', '.join(allowed)}."
    )
