"""A data folder: train.json, dev.json, the word vectors, and squad.json. No TensorFlow."""

import collections
import dataclasses
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from nmt_nas.errors import InputError
from nmt_nas.files import digest_of
from nmt_nas.folders import new_data_folder
from nmt_nas.formats import Format
from squad import glove
from squad.questions import Answer, Question, read_questions, write_questions

_log = logging.getLogger(__name__)
SETTINGS_FILE = "squad.json"
FORMAT = Format()


@dataclasses.dataclass(frozen=True)
class DataFolder:
    path: Path

    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / SETTINGS_FILE).is_file():
            raise InputError(f"{path} is not a data folder. Make one with `squad-nas prepare`.")
        FORMAT.read(path / SETTINGS_FILE)
        return cls(path.resolve())

    def fingerprint(self) -> str:
        """A digest of what a search reads. The dev file is no part of it."""
        return digest_of(self.path / name for name in ("train.json", *glove.FILES))

    def test_fingerprint(self) -> str:
        """SQuAD has no public test set, so final scores come from the dev file."""
        return digest_of([self.path / "dev.json"])

    def dev_questions(self) -> list[Question]:
        return read_questions(self.path / "dev.json")

    def split(self, holdout_share: float) -> tuple[list[Question], list[Question]]:
        """The questions to train on, and those to score: held-out articles, or the dev file."""
        questions = read_questions(self.path / "train.json")
        if not holdout_share:
            return questions, self.dev_questions()
        articles = questions[-1].article + 1
        if articles < 2:
            raise InputError("--holdout_share needs a training file of at least two articles.")
        count = max(1, round(holdout_share * articles))
        held = {(2 * index + 1) * articles // (2 * count) for index in range(count)}
        return (
            [question for question in questions if question.article not in held],
            [question for question in questions if question.article in held],
        )


def prepare(
    folder: Path, train_file: Path, dev_file: Path, read_vectors: Callable[[], glove.Glove]
) -> dict[str, Any]:
    """Writes the folder and returns a summary. An existing folder is never changed."""
    summary: dict[str, Any] = {}
    with new_data_folder(folder, SETTINGS_FILE) as scratch:
        for split, path in (("train", train_file), ("dev", dev_file)):
            tally = collections.Counter(unanswerable=0, wrong_offsets=0, answer_not_in_context=0)
            kept = list(_usable(read_questions(path), tally, must_locate=split == "train"))
            if not kept:
                raise InputError(f"{path} has no question with an answer in its context.")
            if tally["wrong_offsets"]:
                _log.warning(
                    "%s: %d answers are not at their answer_start. Those that occur in their "
                    "context were moved to the nearest occurrence.",
                    *(path, tally["wrong_offsets"]),
                )
            write_questions(scratch / f"{split}.json", kept)
            summary[split] = {"questions": len(kept), **tally}
        vectors = read_vectors()
        vectors.write(scratch)
        summary["words"], summary["vector_width"] = vectors.vectors.shape
        FORMAT.write(scratch / SETTINGS_FILE, {"summary": summary})
    return summary


def _usable(
    questions: Sequence[Question], tally: collections.Counter[str], must_locate: bool
) -> Iterator[Question]:
    """Scoring needs only an answer's text, so a dev question stays even if that is not found."""
    for question in questions:
        if not question.answers:
            tally["unanswerable"] += 1
            continue
        located = [_locate(answer, question.context) for answer in question.answers]
        pairs = list(zip(located, question.answers, strict=True))
        tally["wrong_offsets"] += sum(found != given for found, given in pairs)
        tally["answer_not_in_context"] += not any(located)
        answers = filter(None, located) if must_locate else (new or old for new, old in pairs)
        if kept := tuple(answers):
            yield dataclasses.replace(question, answers=kept)


def _locate(answer: Answer, context: str) -> Answer | None:
    if not answer.text.strip():
        return None
    if answer.start >= 0 and context.startswith(answer.text, answer.start):
        return answer
    starts = (match.start() for match in re.finditer(re.escape(answer.text), context))
    start = min(starts, key=lambda start: abs(start - answer.start), default=None)
    return None if start is None else Answer(answer.text, start)
