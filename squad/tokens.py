"""From text to tokens with offsets, as ops that training, `predict` and exports share."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf
import tensorflow_text

# Scripts without spaces are read a character at a time, with its marks.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_OWN_TOKEN = rf"\pN+(?:[.,]\pN+)+|['’]s\b|[{_UNSPACED}\pP\pS]\pM*"
_SPACE = r"[\pZ\p{Cc}\x{200b}\x{200e}\x{200f}\x{feff}]+"
# The first that matches gives a token's shape.
SHAPES = (r"(?:1\d|20)\d\ds?", r"\pN.*", r"\p{Lu}{2,}", r"\p{Lu}.*", r"\pL.*", r".*")
UNKNOWN_BUCKETS = 4096
_STEM_CHARACTERS = 5


class Column(enum.IntEnum):
    """What is known of a token."""

    ID = 0  # A row of the word vectors. Each unknown word hashes to one past their end.
    WORD = 1  # A hash, ignoring case.
    STEM = 2  # A hash of its beginning.
    SHAPE = 3
    SENTENCE = 4  # Counted from the start of the text.


class Tokens(NamedTuple):
    """Each is [texts, (tokens)]. Offsets are in bytes."""

    columns: tf.RaggedTensor  # With one more axis.
    starts: tf.RaggedTensor
    ends: tf.RaggedTensor


class Tokenizer(tf.Module):
    def __init__(self, words: Sequence[str]) -> None:
        self._num_words = len(words)
        initializer = tf.lookup.KeyValueTensorInitializer(tf.constant(words), tf.range(len(words)))
        self._ids = tf.lookup.StaticHashTable(initializer, -1)

    def __call__(self, texts: tf.Tensor) -> Tokens:
        tokens, starts, ends = tensorflow_text.regex_split_with_offsets(
            texts, f"{_OWN_TOKEN}|{_SPACE}", _OWN_TOKEN
        )
        words = tensorflow_text.normalize_utf8(tokens.values, "NFC")
        words = tf.strings.regex_replace(words, "’", "'")
        lower = tf.strings.lower(words, encoding="utf-8")
        stem = tf.strings.regex_replace(lower, r"(\pL{3})(?:ing|ed|e?s|e)$", r"\1")
        stem = tf.strings.substr(stem, 0, _STEM_CHARACTERS, unit="UTF8_CHAR")
        word_hash, stem_hash = (
            tf.cast(tf.strings.to_hash_bucket_fast(text, 2**31 - 1), tf.int32)
            for text in (lower, stem)
        )
        ids = self._num_words + word_hash % UNKNOWN_BUCKETS
        for found in map(self._ids.lookup, (lower, words)):
            ids = tf.where(found >= 0, found, ids)
        matches = [tf.strings.regex_full_match(words, shape) for shape in SHAPES]
        shapes = tf.argmax(tf.cast(tf.stack(matches, 1), tf.int32), 1, tf.int32)
        columns = [ids, word_hash, stem_hash, shapes, _sentences(tokens, words)]
        return Tokens(tokens.with_values(tf.stack(columns, 1)), starts, ends)


def _sentences(tokens: tf.RaggedTensor, words: tf.Tensor) -> tf.Tensor:
    """A stop ends a sentence, unless an initial comes before it or a small letter after it."""
    has_before = tokens.value_rowids() == tf.pad(tokens.value_rowids(), [[1, 0]])[:-1]
    padded = tf.concat([[""], words, [""]], 0)
    ends = tf.strings.regex_full_match(words, "[.!?。！？।]")
    ends &= ~(has_before & tf.strings.regex_full_match(padded[:-2], r"\p{Lu}|St|Dr|Mr|Mrs"))
    is_last = tf.pad(~has_before[1:], [[0, 1]], constant_values=True)[: tf.size(words)]
    ends &= is_last | ~tf.strings.regex_full_match(padded[2:], r"[\p{Ll},].*")
    count = tf.cumsum(tf.cast(ends, tf.int32), exclusive=True)
    return count - tf.gather(count, tf.gather(tokens.row_starts(), tokens.value_rowids()))
