"""Splits a line into sentences, and joins their translations."""

from collections.abc import Iterable

from nmt_nas.text.languages import has_unspaced_sentences, language_of


def split_sentences(line: str, language: str) -> list[str]:
    """Lists a line's sentences. Only the white space around them is left out.

    A language that sentencex lacks gets the rules of a related one, or of English. All of them
    know the full stops of other scripts, such as 。 and ।.
    """
    import sentencex

    sentences = []
    start = 0
    end = 0
    # The sentences are cut from the line itself, so nothing can be lost.
    for found in sentencex.segment(language_of(language), line):
        position = line.find(found.strip(), end)
        if position < 0:
            break
        end = position + len(found.strip())
        if _can_end_at(line, end):
            sentences.append(line[start:end])
            start = end
    sentences.append(line[start:])
    return [sentence.strip() for sentence in sentences if sentence.strip()]


def _can_end_at(line: str, end: int) -> bool:
    """Between ASCII characters, as in Yahoo!Mail, a sentence ends only at a space."""
    around = line[end - 1 : end + 1]
    return not around.isascii() or around[-1:].isspace()


def join_sentences(sentences: Iterable[str], language: str) -> str:
    """Joins sentences with a space, or with none in Chinese and Japanese."""
    separator = "" if has_unspaced_sentences(language) else " "
    return separator.join(sentence.strip() for sentence in sentences if sentence.strip())
