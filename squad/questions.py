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

_KINDS = {str: "text", list: "a list", int: "a whole number", bool: "true or false"}


class Answer(NamedTuple):
    text: str
    start: int  # In characters.


@dataclasses.dataclass(frozen=True)
class Question:
    id: str
    text: str
    context: str
    answers: tuple[Answer, ...] = ()
    article: int = 0
    is_impossible: bool = False

    def __post_init__(self) -> None:
        for name, text, limit in (
            ("question", self.text, MAX_QUESTION),
            ("context", self.context, MAX_CONTEXT),
        ):
            if len(text) > limit:
                raise InputError(f"A {name} has {len(text):,} characters; the limit is {limit:,}.")
        try:
            f"{self.id}{self.text}{self.context}{self.answers!s}".encode()
        except UnicodeEncodeError as error:
            half = ascii(error.object[error.start])
            raise InputError(f"{half} is half of a character, or is not UTF-8.") from None


def read_document(path: Path | None) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path or 'standard input'} is not JSON: {error}.") from None


def read_questions(path: Path | None) -> list[Question]:
    """A question needs no answers, since a file may be one to predict."""
    document, questions = read_document(path), {}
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
    for number, article in enumerate(_field(document, "data", list, "The document")):
        place = f"data[{number}]"
        for index, paragraph in enumerate(_field(article, "paragraphs", list, place)):
            where = f"{place}.paragraphs[{index}]"
            context = _field(paragraph, "context", str, where)
            for position, entry in enumerate(_field(paragraph, "qas", list, where)):
                yield _question(entry, context, number, f"{where}.qas[{position}]")


def _question(entry: Any, context: str, article: int, where: str) -> Question:
    text = _field(entry, "question", str, where)
    name = str(entry["id"]) if type(entry.get("id")) is int else _field(entry, "id", str, where)
    entry, inside = {"answers": [], "is_impossible": False, **entry}, f"An answer of {where}"
    answers = tuple(
        Answer(_field(answer, "text", str, inside), _field(answer, "answer_start", int, inside))
        for answer in _field(entry, "answers", list, where)
    )
    is_impossible = _field(entry, "is_impossible", bool, where)
    try:
        return Question(
            name, text, context, () if is_impossible else answers, article, is_impossible
        )
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _field(parent: Any, name: str, kind: type, where: str) -> Any:
    if not isinstance(parent, dict) or type(parent.get(name)) is not kind:
        raise InputError(f'{where} needs "{name}", as {_KINDS[kind]}. Is this SQuAD JSON?')
    return parent[name]


def as_articles(questions: Iterable[Question]) -> list[dict[str, Any]]:
    """The "data" of a version 1.1 document."""

    def entry(question: Question) -> dict[str, Any]:
        answers = [{"text": text, "answer_start": start} for text, start in question.answers]
        return {"id": question.id, "question": question.text, "answers": answers}

    return [
        {
            "paragraphs": [
                {"context": context, "qas": list(map(entry, asked))}
                for context, asked in itertools.groupby(article, lambda q: q.context)
            ]
        }
        for _, article in itertools.groupby(questions, lambda q: q.article)
    ]


def write_questions(path: Path, questions: Iterable[Question]) -> None:
    write_lines(path, [json.dumps({"version": "1.1", "data": as_articles(questions)})])
