"""From text to tokens with offsets, as ops that training, `predict` and exports share."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf
import tensorflow_text

# Scripts without spaces are read a character at a time, with its marks.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# A number with separators, a possessive, or one such character, punctuation mark or symbol.
_OWN_TOKEN = rf"\pN+(?:[.,]\pN+)+|['’]s\b|[{_UNSPACED}\pP\pS]\pM*"
_SPACE = r"[\pZ\p{Cc}\x{200b}\x{200e}\x{200f}\x{feff}]+"

# The first that matches gives a token's shape.
SHAPES = (
    r"(?:1\d|20)\d\ds?",  # A year or a decade.
    r"\pN.*",  # Another number.
    r"\p{Lu}{2,}",  # All capitals.
    r"\p{Lu}.*",  # Capitalised.
    r"\pL.*",  # Another word.
    r".*",
)
UNKNOWN_BUCKETS = 4096
_STEM_CHARACTERS = 5


class Column(enum.IntEnum):
    """What is known of a token: the last axis of a tensor of tokens."""

    ID = 0  # A row of the word vectors. Each unknown word hashes to one past their end.
    WORD = 1  # A hash, ignoring case.
    STEM = 2  # A hash of its beginning.
    SHAPE = 3  # An index into `SHAPES`.
    SENTENCE = 4  # Counted from the start of the text.


class Tokens(NamedTuple):
    """The tokens of some texts, and where each lies in its text."""

    columns: tf.RaggedTensor  # [texts, (tokens), columns]
    starts: tf.RaggedTensor  # [texts, (tokens)], in bytes.
    ends: tf.RaggedTensor


class Tokenizer(tf.Module):
    """Splits texts [batch] into tokens, and finds them among `words`, which have vectors."""

    def __init__(self, words: Sequence[str]) -> None:
        self._num_words = len(words)
        initializer = tf.lookup.KeyValueTensorInitializer(tf.constant(words), tf.range(len(words)))
        self._ids = tf.lookup.StaticHashTable(initializer, default_value=-1)

    def __call__(self, texts: tf.Tensor) -> Tokens:
        tokens, starts, ends = tensorflow_text.regex_split_with_offsets(
            texts, f"{_OWN_TOKEN}|{_SPACE}", _OWN_TOKEN
        )
        words = tensorflow_text.normalize_utf8(tokens.values, "NFC")  # [tokens of all texts]
        words = tf.strings.regex_replace(words, "’", "'")
        lowered = tf.strings.lower(words, encoding="utf-8")
        stems = _stems(lowered)
        word_hashes = _hashes(lowered)
        stem_hashes = _hashes(stems)

        # A word's own spelling comes before its lower case, and that before an unknown's bucket.
        ids = self._num_words + word_hashes % UNKNOWN_BUCKETS
        for spellings in (lowered, words):
            found = self._ids.lookup(spellings)
            ids = tf.where(found >= 0, found, ids)

        # In the order of `Column`.
        columns = [ids, word_hashes, stem_hashes, _shapes(words), _sentences(tokens, words)]
        return Tokens(tokens.with_values(tf.stack(columns, 1)), starts, ends)


def _stems(words: tf.Tensor) -> tf.Tensor:
    """Drops a common English ending, and keeps the beginning of what is left."""
    stems = tf.strings.regex_replace(words, r"(\pL{3})(?:ing|ed|e?s|e)$", r"\1")
    return tf.strings.substr(stems, 0, _STEM_CHARACTERS, unit="UTF8_CHAR")


def _hashes(words: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.strings.to_hash_bucket_fast(words, tf.int32.max), tf.int32)


def _shapes(words: tf.Tensor) -> tf.Tensor:
    matches = [tf.strings.regex_full_match(words, shape) for shape in SHAPES]
    return tf.argmax(tf.cast(tf.stack(matches, 1), tf.int32), 1, tf.int32)


def _sentences(tokens: tf.RaggedTensor, words: tf.Tensor) -> tf.Tensor:
    """Numbers each token's sentence within its text. `words` are the tokens of all texts.

    A stop ends a sentence, unless an initial or a title comes before it, or a small letter or a
    comma after it.
    """
    has_previous = tokens.value_rowids() == tf.pad(tokens.value_rowids(), [[1, 0]])[:-1]
    padded = tf.concat([[""], words, [""]], 0)
    is_end = tf.strings.regex_full_match(words, "[.!?。！？।]")

    follows_initial = tf.strings.regex_full_match(padded[:-2], r"\p{Lu}|St|Dr|Mr|Mrs")
    is_end &= ~(has_previous & follows_initial)

    is_last = tf.pad(~has_previous[1:], [[0, 1]], constant_values=True)[: tf.size(words)]
    goes_on = tf.strings.regex_full_match(padded[2:], r"[\p{Ll},].*")
    is_end &= is_last | ~goes_on

    ends_before = tf.cumsum(tf.cast(is_end, tf.int32), exclusive=True)
    first_of_text = tf.gather(tokens.row_starts(), tokens.value_rowids())
    return ends_before - tf.gather(ends_before, first_of_text)
