"""`Tokenizer`, without Moses, as TensorFlow ops for a SavedModel."""

import sys
from collections.abc import Sequence

import tensorflow as tf

from nmt_nas.text.lines import BYTE_ORDER_MARK
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import UNKNOWN_ID, Vocabulary

_NO_MERGE = 2**31 - 1


class GraphText(tf.Module):
    def __init__(self, tokenizer: Tokenizer, source: Vocabulary, target: Vocabulary) -> None:
        self._config, model = tokenizer.config, tokenizer.subword_model
        self._ids = _index_table(source.tokens, UNKNOWN_ID)
        self._tokens, self._eos_id = tf.constant(target.tokens), target.eos_id
        self._merges = self._pieces = None
        self._escapes = tokenizer.for_text(tokenized=True).escapes
        if model and self._config.subword_option == "bpe":
            self._merges = _index_table(model.decode().rstrip("\n").split("\n")[1:], _NO_MERGE)
        if model and self._config.subword_option == "spm":
            import tensorflow_text

            self._pieces = tensorflow_text.SentencepieceTokenizer(model, out_type=tf.string)
            self._compose = tensorflow_text.normalize_utf8

    @property
    def needs_tensorflow_text(self) -> bool:
        return self._pieces is not None

    def encode(self, lines: tf.Tensor) -> tf.RaggedTensor:
        """Strings [batch] to ids [batch, (tokens)]."""
        lines = tf.strings.regex_replace(lines, BYTE_ORDER_MARK, "")
        if self._pieces is not None:
            lines = self._compose(lines, "NFC")
        spaces = (f"\\x{{{code:x}}}" for code in range(sys.maxunicode) if chr(code).isspace())
        lines = tf.strings.strip(tf.strings.regex_replace(lines, f"[{''.join(spaces)}]+", " "))
        if self._config.lowercase:
            lines = tf.strings.lower(lines, encoding="utf-8")
        for marker, escaped in self._escapes:
            lines = tf.strings.regex_replace(lines, marker, escaped)
        tokens = tf.strings.split(lines) if self._pieces is None else self._pieces.tokenize(lines)
        if self._merges is not None:
            tokens = tokens.with_values(_apply_bpe(tokens.values, self._merges)).merge_dims(1, 2)
        return tf.ragged.map_flat_values(self._ids.lookup, tokens)

    def decode(self, ids: tf.Tensor) -> tf.Tensor:
        """Ids [batch, steps], padded with the end marker, to strings [batch]."""
        tokens = tf.ragged.boolean_mask(tf.gather(self._tokens, ids), ids != self._eos_id)
        if self._config.subword_option == "spm":
            joined = tf.strings.reduce_join(tokens, axis=1)
            return tf.strings.strip(tf.strings.regex_replace(joined, "▁", " "))
        joined = tf.strings.reduce_join(tokens, axis=1, separator=" ")
        if self._config.subword_option == "bpe":
            joined = tf.strings.strip(tf.strings.regex_replace(joined, "@@( |$)", ""))
        for marker, escaped in self._escapes:
            joined = tf.strings.regex_replace(joined, escaped, marker)
        return joined


def _index_table(keys: Sequence[str], default: int) -> tf.lookup.StaticHashTable:
    """From a key to the index at which it first stands."""
    indices = {key: index for index, key in reversed(list(enumerate(keys)))}
    initializer = tf.lookup.KeyValueTensorInitializer(list(indices), list(indices.values()))
    return tf.lookup.StaticHashTable(initializer, default)


def _apply_bpe(words: tf.Tensor, merges: tf.lookup.StaticHashTable) -> tf.RaggedTensor:
    """subword-nmt's algorithm on all words at once: each round applies each word's first merge."""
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
        symbols, kept = (
            tf.where(applies, symbols + following(symbols), symbols),
            ~tf.roll(applies, 1, 0),
        )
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
