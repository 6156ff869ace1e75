"""A parallel corpus as ids, and the order in which training reads it."""

import array
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.text.config import MAX_TOKENS, BatchConfig
from nmt_nas.text.lines import split_tokens
from nmt_nas.text.order import Order
from nmt_nas.text.vocabulary import UNKNOWN_ID, Vocabulary


def check_length(tokens: int, where: str, cutting_flag: str) -> None:
    if tokens > MAX_TOKENS:
        raise InputError(
            f"{where} has {tokens} tokens; the limit is {MAX_TOKENS}. Give one sentence a line, "
            f"or cut lines with {cutting_flag}."
        )


class Sentences:
    """Id sequences in one flat array: four bytes a token."""

    def __init__(self, ids: Sequence[int], lengths: Sequence[int], cut_count: int = 0) -> None:
        self._ids = np.asarray(ids, np.int32)
        self.lengths = np.asarray(lengths, np.int32)
        self.cut_count = cut_count  # Of the sentences that lost their end to a length limit.
        self._starts = np.cumsum(self.lengths, dtype=np.int64) - self.lengths

    @property
    def unknown_share(self) -> float:
        return np.count_nonzero(self._ids == UNKNOWN_ID) / max(1, len(self._ids))

    def counts(self, vocab_size: int) -> np.ndarray:
        return np.bincount(self._ids, minlength=vocab_size)

    def padded(self, rows: np.ndarray, padding: int, extra: int = 0) -> np.ndarray:
        """Gives those sentences as [rows, longest + extra]."""
        lengths = self.lengths[rows, None]
        columns = np.arange(lengths.max() + extra)
        ids = self._ids.take(self._starts[rows, None] + columns, mode="clip")
        return np.where(columns < lengths, ids, np.int32(padding))


class _SideBuilder:
    def __init__(self, vocabulary: Vocabulary, limit: int) -> None:
        self._vocabulary = vocabulary
        self._limit = limit
        self._ids = array.array("i")
        self._lengths = array.array("i")
        self._cut_count = 0

    def add(self, tokens: list[str], pair_number: int) -> None:
        if 0 < self._limit < len(tokens):
            tokens = tokens[: self._limit]
            self._cut_count += 1
        if len(tokens) > MAX_TOKENS:
            check_length(len(tokens), f"Pair {pair_number}", "--src_max_len and --tgt_max_len")
        self._ids.extend(self._vocabulary.encode(tokens))
        self._lengths.append(len(tokens))

    def sentences(self) -> Sentences:
        return Sentences(self._ids, self._lengths, self._cut_count)


class PairLengths(NamedTuple):
    """All that decides a corpus's batches. Each is [pairs], without markers."""

    source: np.ndarray
    target: np.ndarray


class Corpus:
    """Pairs with an empty side are dropped. Long sides are cut, unless the limit is 0."""

    def __init__(
        self,
        pairs: Iterable[tuple[str, str]],
        vocabularies: Sequence[Vocabulary],
        limits: tuple[int, int] = (0, 0),
    ) -> None:
        self.source_vocabulary, self.target_vocabulary = vocabularies
        sides = list(map(_SideBuilder, vocabularies, limits))
        for number, pair in enumerate(pairs, start=1):
            sentences = [split_tokens(line) for line in pair]
            if all(sentences):
                for side, tokens in zip(sides, sentences, strict=True):
                    side.add(tokens, number)
        self.source, self.target = (side.sentences() for side in sides)

    def __len__(self) -> int:
        return len(self.source.lengths)

    @property
    def lengths(self) -> PairLengths:
        return PairLengths(self.source.lengths, self.target.lengths)


def bucket_of(
    source_lengths: np.ndarray, target_lengths: np.ndarray, config: BatchConfig
) -> np.ndarray:
    """The tutorial's rule, which has `num_buckets` + 1 buckets and counts the end marker."""
    if config.num_buckets == 1:
        return np.zeros_like(source_lengths)
    width = math.ceil(config.src_max_len / config.num_buckets) or 10
    return np.minimum(config.num_buckets, np.maximum(source_lengths, target_lengths + 1) // width)


class BatchOrder(Order):
    """Each epoch shuffles the pairs and deals them into buckets, as the tutorial does.

    A bucket gives a batch when it fills, and the remainders follow at the end.
    """

    def __init__(self, lengths: PairLengths, config: BatchConfig, seed: int) -> None:
        self._buckets = bucket_of(lengths.source, lengths.target, config)
        self._batch_size = config.batch_size
        super().__init__(seed)

    def plan(self, random: np.random.Generator) -> list[np.ndarray]:
        size = self._batch_size
        shuffled = random.permutation(len(self._buckets))
        buckets = self._buckets[shuffled]
        batches = []  # Of positions in `shuffled`.
        for bucket in np.unique(buckets):
            positions = np.flatnonzero(buckets == bucket)
            batches += np.split(positions, range(size, len(positions), size))
        batches.sort(key=lambda positions: (len(positions) < size, positions[-1]))
        return [shuffled[positions] for positions in batches]
