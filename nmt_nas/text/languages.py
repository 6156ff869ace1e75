"""What a language tag means, and which language a script points to."""

import functools
import re
from collections.abc import Iterable

# In ISO 15924's codes: Chinese (two), Japanese, Thai, Lao, Khmer and Burmese.
_UNSPACED_SCRIPTS = {"Hans", "Hant", "Jpan", "Thai", "Laoo", "Khmr", "Mymr"}
_LETTERS = {
    "zh": r"\p{Han}",
    "ja": r"\p{Hiragana}\p{Katakana}",
    "ko": r"\p{Hangul}",
    "th": r"\p{Thai}",
    "lo": r"\p{Lao}",
    "km": r"\p{Khmer}",
    "my": r"\p{Myanmar}",
}
# Less than half, since one Latin name among Chinese words has many letters.
_LEAST_SHARE_OF_SCRIPT = 0.3
_LEAST_SHARE_OF_KANA = 0.1


@functools.cache
def language_of(tag: str) -> str:
    """Gives a tag's language as its shortest code: en for en-US, eng and en_XX.

    What is no language tag, such as the file suffix `source`, comes back in lower case.
    """
    import langcodes  # It takes a tenth of a second, which --help should not.

    first_part = re.split(r"[-_.]", tag.strip().lower())[0]
    try:
        return langcodes.Language.get(first_part).prefer_macrolanguage().language or first_part
    except langcodes.LanguageTagError:
        return tag.lower()


def language_named(name: str) -> str:
    """Gives the code of a language named in any language: de for German or Deutsch. Else ''."""
    import langcodes

    try:
        return language_of(str(langcodes.find(name)))
    except LookupError:
        return ""


@functools.cache
def _script_of(tag: str) -> str:
    import langcodes

    try:
        return langcodes.Language.get(language_of(tag)).maximize().script or ""
    except langcodes.LanguageTagError:
        return ""


def is_unspaced(tag: str) -> bool:
    """Tells whether the language is written with no spaces between its words."""
    return _script_of(tag) in _UNSPACED_SCRIPTS


def has_unspaced_sentences(tag: str) -> bool:
    """Tells whether it has none between its sentences either, as Chinese and Japanese."""
    return _script_of(tag) in ("Hans", "Hant", "Jpan")


def language_of_script(lines: Iterable[str]) -> str:
    """Gives zh, ja, ko, th, lo, km or my if the text is in that language's script. Else ''."""
    text = "".join(lines)
    if text.isascii():
        return ""
    counts = {language: _count(letters, text) for language, letters in _LETTERS.items()}
    if counts["ja"] > _LEAST_SHARE_OF_KANA * counts["zh"]:
        counts["ja"] += counts.pop("zh")
    language = max(counts, key=counts.__getitem__)
    if counts[language] > _LEAST_SHARE_OF_SCRIPT * _count(r"\p{L}\p{M}", text):
        return language
    return ""


def space_out_unspaced(text: str) -> str:
    """Makes a word of each character of an unspaced script, and leaves other words whole."""
    import regex

    letters = "".join(letters for language, letters in _LETTERS.items() if is_unspaced(language))
    return " ".join(regex.sub(f"[{letters}]", r" \g<0> ", text).split())


def _count(letters: str, text: str) -> int:
    import regex

    return sum(map(len, regex.findall(f"[{letters}]+", text)))
