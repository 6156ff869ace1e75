"""SQuAD's JSON format, versions 1.1 and 2.0."""

import dataclasses
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from nmt_nas.errors import InputError
from nmt_nas.files import write_lines
from nmt_nas.text.lines import read_text
from squad.config import MAX_CONTEXT, MAX_QUESTION

_TYPE_NAMES = {str: "text", list: "a list", int: "a whole number", bool: "true or false"}


class Answer(NamedTuple):
    """A span of a context."""

    text: str
    start: int  # In characters.


@dataclasses.dataclass(frozen=True)
class Question:
    """A question about a context, with the answers that count as right."""

    id: str
    text: str
    context: str
    answers: tuple[Answer, ...] = ()
    article: int = 0  # Its article's index in the file.
    is_impossible: bool = False

    def __post_init__(self) -> None:
        for name, text, limit in (
            ("question", self.text, MAX_QUESTION),
            ("context", self.context, MAX_CONTEXT),
        ):
            if len(text) > limit:
                raise InputError(f"A {name} has {len(text):,} characters; the limit is {limit:,}.")
        try:  # JSON can hold a lone surrogate, which UTF-8 cannot.
            f"{self.id}{self.text}{self.context}{self.answers!s}".encode()
        except UnicodeEncodeError as error:
            half = ascii(error.object[error.start])
            raise InputError(f"{half} is half of a character, or is not UTF-8.") from None


def read_document(path: Path | None) -> Any:
    """Reads any JSON from a file, or without one from standard input."""
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path or 'standard input'} is not JSON: {error}.") from None


def read_questions(path: Path | None) -> list[Question]:
    """Reads a SQuAD file. A question needs no answers, since a file may be one to predict."""
    document = read_document(path)
    questions: dict[str, Question] = {}
    try:
        for question in _questions(document):
            if question.id in questions:
                raise InputError(f"Two questions have the id {question.id!r}.")
            questions[question.id] = question
    except InputError as error:
        raise InputError(f"{path or 'standard input'}: {error}") from None
    if not questions:
        raise InputError(f"{path or 'standard input'} has no questions.")
    return list(questions.values())


def _questions(document: Any) -> Iterator[Question]:
    for article_index, article in enumerate(_field(document, "data", list, "The document")):
        article_place = f"data[{article_index}]"
        paragraphs = _field(article, "paragraphs", list, article_place)
        for paragraph_index, paragraph in enumerate(paragraphs):
            place = f"{article_place}.paragraphs[{paragraph_index}]"
            context = _field(paragraph, "context", str, place)
            for index, entry in enumerate(_field(paragraph, "qas", list, place)):
                yield _question(entry, context, article_index, f"{place}.qas[{index}]")


def _question(entry: Any, context: str, article: int, place: str) -> Question:
    text = _field(entry, "question", str, place)
    has_numeric_id = type(entry.get("id")) is int
    question_id = str(entry["id"]) if has_numeric_id else _field(entry, "id", str, place)

    entry = {"answers": [], "is_impossible": False, **entry}  # These two may be left out.
    answers = tuple(
        _answer(answer, f"An answer of {place}") for answer in _field(entry, "answers", list, place)
    )
    is_impossible = _field(entry, "is_impossible", bool, place)
    if is_impossible:
        answers = ()
    try:
        return Question(question_id, text, context, answers, article, is_impossible)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _answer(entry: Any, place: str) -> Answer:
    return Answer(_field(entry, "text", str, place), _field(entry, "answer_start", int, place))


def _field(parent: Any, name: str, kind: type, place: str) -> Any:
    """Returns `parent[name]`, which must be of type `kind`. `place` names the parent in errors."""
    if not isinstance(parent, dict) or type(parent.get(name)) is not kind:
        raise InputError(f'{place} needs "{name}", as {_TYPE_NAMES[kind]}. Is this SQuAD JSON?')
    return parent[name]


def as_articles(questions: Iterable[Question]) -> list[dict[str, Any]]:
    """Groups consecutive questions into the "data" of a version 1.1 document."""
    articles = []
    for _, of_article in itertools.groupby(questions, lambda question: question.article):
        by_context = itertools.groupby(of_article, lambda question: question.context)
        paragraphs = [
            {"context": context, "qas": [_entry(question) for question in of_context]}
            for context, of_context in by_context
        ]
        articles.append({"paragraphs": paragraphs})
    return articles


def _entry(question: Question) -> dict[str, Any]:
    answers = [{"text": text, "answer_start": start} for text, start in question.answers]
    return {"id": question.id, "question": question.text, "answers": answers}


def write_questions(path: Path, questions: Iterable[Question]) -> None:
    """Writes a version 1.1 document."""
    write_lines(path, [json.dumps({"version": "1.1", "data": as_articles(questions)})])
