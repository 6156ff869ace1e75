"""`Tokenizer`, without Moses, as TensorFlow ops for a SavedModel."""

import functools
import sys
from collections.abc import Sequence

import tensorflow as tf

from nmt_nas.text import subwords
from nmt_nas.text.config import SOURCE
from nmt_nas.text.lines import BYTE_ORDER_MARK
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import UNKNOWN_ID, Vocabulary

_NO_MERGE = 2**31 - 1


class GraphText(tf.Module):
    """Encodes a model's source text and decodes its target ids, as its `Tokenizer` does."""

    def __init__(self, tokenizer: Tokenizer, source: Vocabulary, target: Vocabulary) -> None:
        self._config = tokenizer.config
        self._escapes = tokenizer.for_text(tokenized=True).escapes
        self._ids = _index_table(source.tokens, UNKNOWN_ID)
        self._eos_id = target.eos_id
        self._decodes_bytes = subwords.has_byte_pieces(target.tokens)
        if self._config.subword_option == "spm":
            self._tokens = tf.constant([subwords.piece_bytes(token) for token in target.tokens])
        else:
            self._tokens = tf.constant(target.tokens)

        self._merges = None
        self._pieces = None
        model = tokenizer.subword_models[SOURCE]
        if model and self._config.subword_option == "bpe":
            self._merges = _index_table(subwords.bpe_merges(model), _NO_MERGE)
        if model and self._config.subword_option == "spm":
            import tensorflow_text

            self._pieces = tensorflow_text.SentencepieceTokenizer(model, out_type=tf.string)
            self._compose = tensorflow_text.normalize_utf8
            self._is_lossless = subwords.is_lossless(model)

    @property
    def needs_tensorflow_text(self) -> bool:
        return self._pieces is not None

    def encode(self, lines: tf.Tensor) -> tf.RaggedTensor:
        """Turns strings [batch] into ids [batch, (tokens)]."""
        return tf.ragged.map_flat_values(self._ids.lookup, self._segment(self._words(lines)))

    def decode(self, ids: tf.Tensor) -> tf.Tensor:
        """Turns ids [batch, steps], padded with the end marker, into strings [batch]."""
        tokens = tf.ragged.boolean_mask(tf.gather(self._tokens, ids), ids != self._eos_id)
        if self._config.subword_option == "spm":
            joined = tf.strings.reduce_join(tokens, axis=1)
            if self._decodes_bytes:
                joined = tf.strings.unicode_transcode(joined, "UTF-8", "UTF-8", errors="replace")
                joined = tf.strings.regex_replace(joined, _white_space(), " ")
            return tf.strings.strip(joined)
        joined = tf.strings.reduce_join(tokens, axis=1, separator=" ")
        if self._config.subword_option == "bpe":
            joined = tf.strings.strip(tf.strings.regex_replace(joined, "@@( |$)", ""))
        for marker, escaped in self._escapes:
            joined = tf.strings.regex_replace(joined, escaped, marker)
        return joined

    def _words(self, lines: tf.Tensor) -> tf.Tensor:
        lines = tf.strings.regex_replace(lines, BYTE_ORDER_MARK, "")
        if self._pieces is not None:
            lines = self._compose(lines, "NFC")
        lines = tf.strings.strip(tf.strings.regex_replace(lines, f"{_white_space()}+", " "))
        if self._config.lowercase:
            lines = _lower(lines)
        for marker, escaped in self._escapes:
            lines = tf.strings.regex_replace(lines, marker, escaped)
        return lines

    def _segment(self, lines: tf.Tensor) -> tf.RaggedTensor:
        if self._pieces is None:
            words = tf.strings.split(lines)
            if self._merges is None:
                return words
            return words.with_values(_apply_bpe(words.values, self._merges)).merge_dims(1, 2)
        if not self._is_lossless:
            return self._pieces.tokenize(lines)
        lines = tf.strings.regex_replace(lines, subwords.SPACE_MARK, subwords.STAND_IN)
        pieces = self._pieces.tokenize(lines)
        spelled = tf.strings.regex_replace(
            pieces.values, subwords.STAND_IN_PIECE, subwords.SPACE_MARK_PIECES
        )
        return pieces.with_values(tf.strings.split(spelled, " ")).merge_dims(1, 2)


@functools.cache
def _white_space() -> str:
    """Gives a pattern for any one character that Python takes for white space."""
    codes = [code for code in range(sys.maxunicode) if chr(code).isspace()]
    return "[" + "".join(f"\\x{{{code:x}}}" for code in codes) + "]"


def _lower(lines: tf.Tensor) -> tf.Tensor:
    """Does what `str.lower` does, to lines that hold no tab."""
    # TensorFlow's op ends a string at a null character, so a tab stands in for that.
    lines = tf.strings.regex_replace(lines, r"\x00", "\t")
    lines = tf.strings.lower(lines, encoding="utf-8")
    for capital in _capitals_unknown_to_tensorflow():
        lines = tf.strings.regex_replace(lines, capital, capital.lower())
    return tf.strings.regex_replace(lines, "\t", "\0")


@functools.cache
def _capitals_unknown_to_tensorflow() -> list[str]:
    """TensorFlow's tables are of an older Unicode than Python's."""
    capitals = [letter for letter in map(chr, range(sys.maxunicode)) if letter != letter.lower()]
    with tf.init_scope():
        lowered = tf.strings.lower(capitals, encoding="utf-8").numpy()
    pairs = zip(capitals, lowered, strict=True)
    return [capital for capital, result in pairs if result.decode() == capital]


def _index_table(keys: Sequence[str], default: int) -> tf.lookup.StaticHashTable:
    """Makes a table from each key to the index at which it first stands."""
    indices = {key: index for index, key in reversed(list(enumerate(keys)))}
    initializer = tf.lookup.KeyValueTensorInitializer(list(indices), list(indices.values()))
    return tf.lookup.StaticHashTable(initializer, default)


def _apply_bpe(words: tf.Tensor, merges: tf.lookup.StaticHashTable) -> tf.RaggedTensor:
    """Runs subword-nmt's algorithm on all words at once. A round makes each word's first merge."""
    characters = tf.strings.unicode_split(words, "UTF-8")
    owners = characters.value_rowids()  # The word that each symbol belongs to.
    num_words = characters.nrows()

    def following(values: tf.Tensor) -> tf.Tensor:
        return tf.roll(values, -1, 0)

    def ends_word(owners: tf.Tensor) -> tf.Tensor:
        return (following(owners) != owners) | (tf.range(tf.size(owners)) == tf.size(owners) - 1)

    def merge(_: tf.Tensor, symbols: tf.Tensor, owners: tf.Tensor) -> tuple[tf.Tensor, ...]:
        ranks = tf.where(
            ends_word(owners), _NO_MERGE, merges.lookup(symbols + " " + following(symbols))
        )
        best = tf.gather(tf.math.unsorted_segment_min(ranks, owners, num_words), owners)
        matches = (ranks == best) & (ranks != _NO_MERGE)
        # In a run such as "a a a a" the matches overlap, and every other one applies.
        positions = tf.range(tf.size(symbols))
        runs = tf.cumsum(tf.cast(~matches, tf.int32))
        starts = tf.math.unsorted_segment_min(
            tf.where(matches, positions, _NO_MERGE), runs, tf.size(runs) + 1
        )
        applies = matches & ((positions - tf.gather(starts, runs)) % 2 == 0)
        symbols = tf.where(applies, symbols + following(symbols), symbols)
        kept = ~tf.roll(applies, 1, 0)
        return tf.reduce_any(applies), tf.boolean_mask(symbols, kept), tf.boolean_mask(owners, kept)

    symbols = characters.values + tf.where(ends_word(owners), "</w>", "")
    _, symbols, owners = tf.while_loop(
        lambda merged, *_: merged,
        merge,
        (tf.size(symbols) > 0, symbols, owners),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None]), tf.TensorShape([None])),
    )
    pieces = tf.where(
        ends_word(owners), tf.strings.regex_replace(symbols, "</w>$", ""), symbols + "@@"
    )
    return tf.RaggedTensor.from_value_rowids(pieces, owners, num_words)
