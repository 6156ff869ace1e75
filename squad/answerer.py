"""From raw questions and contexts to answers, as one graph."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import tensorflow as tf

from nmt_nas.scores import AttentionMap
from nmt_nas.training import checkpoints
from nmt_nas.training.devices import count_lanes, in_lanes
from squad.config import MAX_CONTEXT, MAX_QUESTION, Settings
from squad.examples import LENGTH_STEP
from squad.glove import Glove
from squad.model_folder import ModelFolder
from squad.questions import Question
from squad.reader import Reader, Text
from squad.spans import best_spans, read_in_windows
from squad.tokens import Tokenizer, Tokens

_CHARACTERS_A_QUESTION = 4000  # Batches of longer contexts have fewer questions.
_MAP_TOKENS = 20


class Prediction(NamedTuple):
    answer: str  # context[start:end]
    start: int
    end: int
    score: float  # The span's probability.


class Answerer:
    def __init__(
        self, reader: Reader, tokenizer: Tokenizer, settings: Settings, lanes: int = 1
    ) -> None:
        self.reader = reader
        self.tokenizer = tokenizer
        self.settings = settings
        self._lanes = lanes
        self.serve = tf.function(
            lambda question, context: self._answer(question, context),
            input_signature=[tf.TensorSpec([None], tf.string, n) for n in ("question", "context")],
            autograph=False,
        )

    @classmethod
    def load(cls, model_dir: str | Path, **answering: Any) -> Self:
        """With the newest checkpoint's averaged weights. `answering` overrides saved settings."""
        folder = ModelFolder.open(Path(model_dir))
        settings = folder.settings.with_decoding(answering)
        glove = Glove.read(folder.path)
        (prefix,) = checkpoints.for_decoding(folder.path, settings.training)
        reader = Reader(settings.model, glove.vectors)
        weights = checkpoints.with_averages(checkpoints.read(prefix))
        checkpoints.assign(reader.named_weights(), weights, prefix)
        return cls(reader, Tokenizer(glove.words), settings, count_lanes())

    def answer(self, question: str, context: str) -> Prediction:
        return self.predict([Question("", question, context)])[""]

    def predict(self, questions: Sequence[Question]) -> dict[str, Prediction]:
        """By id, in the order given."""
        found: dict[str, Prediction] = {}

        def run(batch: Sequence[Question]) -> None:
            texts = ([question.text for question in batch], [q.context for q in batch])
            outputs = self.serve(*map(tf.constant, texts))
            columns = (outputs[field].numpy().tolist() for field in Prediction._fields)
            for question, answer, *numbers in zip(batch, *columns, strict=True):
                found[question.id] = Prediction(answer.decode(), *numbers)

        in_lanes(run, self._batches(questions), self._lanes)
        return {question.id: found[question.id] for question in questions}

    def attention_map(self, question: Question) -> AttentionMap:
        """For the context's tokens around the first answer."""
        texts = (question.context, question.text)
        context, asked = tokenized = [self.tokenizer(tf.constant([text])) for text in texts]
        weights = self.reader.alignments(_as_text(context), _as_text(asked))[0].numpy()
        queries, keys = map(_spellings, texts, tokenized)
        offset = len(question.context[: max(0, question.answers[0].start)].encode())
        first = max(0, int((context.ends.values.numpy() <= offset).sum()) - _MAP_TOKENS // 2)
        queries = queries[first : first + _MAP_TOKENS]
        keys = keys[: 2 * _MAP_TOKENS]
        return AttentionMap.of(queries, keys, weights[first : first + len(queries), : len(keys)])

    def _batches(self, questions: Sequence[Question]) -> Iterator[Sequence[Question]]:
        ordered = sorted(questions, key=lambda question: -len(question.context))
        first = 0
        most = self.settings.decoding.infer_batch_size
        while first < len(ordered):
            fitting = most * _CHARACTERS_A_QUESTION // (len(ordered[first].context) + 1)
            size = max(1, min(most, fitting))
            yield ordered[first : first + size]
            first += size

    def _answer(self, questions: tf.Tensor, contexts: tf.Tensor) -> dict[str, tf.Tensor]:
        same = tf.debugging.assert_equal(
            tf.size(questions), tf.size(contexts), "Give one context for each question."
        )
        short = [
            tf.debugging.assert_less_equal(_characters(texts), limit, "A text is too long.")
            for texts, limit in ((questions, MAX_QUESTION), (contexts, MAX_CONTEXT))
        ]
        with tf.control_dependencies([same, *short]):
            count = tf.size(contexts)
            # The reader needs a batch that is not empty.
            blank = tf.fill([tf.maximum(1 - count, 0)], "")
            questions, contexts = (tf.concat([texts, blank], 0) for texts in (questions, contexts))
        tokens = self.tokenizer(contexts)
        question = _as_text(self.tokenizer(questions))

        def logits_of(windows: tf.Tensor, lengths: tf.Tensor, owners: tf.Tensor) -> Any:
            asked = Text(*(tf.gather(field, owners) for field in question))
            return self.reader.logits(Text(windows, lengths), asked)

        window = self.settings.batches.max_context_tokens
        starts, ends = read_in_windows(logits_of, *_as_text(tokens), window)
        first, last, score = best_spans(starts, ends, self.settings.decoding.max_answer_tokens)
        start, end = (
            tf.gather(tf.pad(offsets.to_tensor(), [[0, 0], [0, 1]]), token, batch_dims=1)
            for offsets, token in ((tokens.starts, first), (tokens.ends, last))
        )
        answer = tf.strings.substr(contexts, start, end - start)
        before = _characters(tf.strings.substr(contexts, tf.zeros_like(start), start))
        score = tf.where(end > start, score, 0.0)
        found = Prediction(answer, before, before + _characters(answer), score)
        return {name: values[:count] for name, values in found._asdict().items()}


def _spellings(text: str, tokens: Tokens) -> list[str]:
    spans = zip(tokens.starts.values.numpy(), tokens.ends.values.numpy(), strict=True)
    return [text.encode()[start:end].decode() for start, end in spans]


def _characters(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(texts, "UTF8_CHAR")


def _as_text(tokens: Tokens) -> Text:
    """A text without words gets one token of padding."""
    lengths = tf.maximum(tf.cast(tokens.columns.row_lengths(), tf.int32), 1)
    longest = -(-tf.reduce_max(lengths) // LENGTH_STEP) * LENGTH_STEP
    width = tokens.columns.shape[2]
    padded = tokens.columns.to_tensor(shape=[tf.size(lengths), longest, width])
    return Text(tf.ensure_shape(padded, [None, None, width]), lengths)
