"""Training examples: each question, with a window of its context that holds the answer."""

import dataclasses
import logging
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from nmt_nas.errors import InputError
from squad.config import ExampleConfig
from squad.data_folder import DataFolder
from squad.glove import Glove
from squad.questions import Question
from squad.reader import Batch
from squad.tokens import Column, Tokenizer

_log = logging.getLogger(__name__)
# oneDNN compiles a convolution for each shape, so lengths are rounded up to few of them.
LENGTH_STEP = 8


class Examples:
    def __init__(
        self, questions: Sequence[Question], tokenizer: Tokenizer, config: ExampleConfig
    ) -> None:
        rows = {text: row for row, text in enumerate(dict.fromkeys(q.context for q in questions))}
        contexts, starts, ends = map(_arrays, tokenizer(tf.constant(list(rows))))
        asked = _arrays(tokenizer(tf.constant([question.text for question in questions])).columns)
        self._examples: list[tuple[np.ndarray, np.ndarray, tuple[int, int]]] = []
        for question, tokens in zip(questions, asked, strict=True):
            row = rows[question.context]
            answer, start = question.answers[0]
            offset = len(question.context[:start].encode())
            # Every token that the answer touches, since it may begin or end inside one.
            first = int(np.searchsorted(ends[row], offset, side="right"))
            last = int(np.searchsorted(starts[row], offset + len(answer.encode()))) - 1
            size = config.max_context_tokens
            if len(tokens) and 0 <= last - first < size:
                # Anywhere in its window, or the reader would learn where windows put answers.
                lowest = max(0, last + 1 - size)
                highest = min(first, max(0, len(contexts[row]) - size))
                begin = lowest + offset % (highest - lowest + 1)
                window = contexts[row][begin : begin + size]
                span = (first - begin, last - begin)
                self._examples.append((window, tokens[: config.max_question_tokens], span))
        if not self._examples:
            raise InputError("No training question has words, and an answer that fits a window.")
        if dropped := len(questions) - len(self._examples):
            _log.warning("%d questions have no words, or no answer that fits a window.", dropped)
        self.lengths = np.array([_rounded(len(window)) for window, _, _ in self._examples])

    def batch(self, rows: np.ndarray) -> Batch:
        contexts, questions, spans = zip(*(self._examples[row] for row in rows), strict=True)
        return Batch(*_padded(contexts), *_padded(questions), np.array(spans, np.int32))


@dataclasses.dataclass(frozen=True)
class ReadingData:
    glove: Glove
    tokenizer: Tokenizer
    train: Examples
    scored: list[Question]

    @staticmethod
    def load(folder: DataFolder, config: ExampleConfig) -> "ReadingData":
        glove = Glove.read(folder.path)
        train, scored = folder.split(config.holdout_share)
        tokenizer = Tokenizer(glove.words)
        return ReadingData(glove, tokenizer, Examples(train, tokenizer, config), scored)


def _arrays(ragged: tf.RaggedTensor) -> list[np.ndarray]:
    return np.split(ragged.values.numpy(), ragged.row_splits.numpy()[1:-1])


def _rounded(length: int) -> int:
    return -(-length // LENGTH_STEP) * LENGTH_STEP


def _padded(texts: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.array(list(map(len, texts)), np.int32)
    tokens = np.zeros([len(texts), _rounded(lengths.max()), len(Column)], np.int32)
    for row, text in zip(tokens, texts, strict=True):
        row[: len(text)] = text
    return tokens, lengths
