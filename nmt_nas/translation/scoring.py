"""Scores a model on a dev or test set.

Each metric is a function of counts that are summed over sentences, so that `compare` can resample
them. `perplexity` and `bleu` are the tutorial's, on tokens. The others are on the raw text.
"""

import functools
import math
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from nmt_nas.scores import BITS_PER_CHARACTER, BLEU, CHRF, PERPLEXITY, SACREBLEU, Metric, Sample
from nmt_nas.text import metrics, raw_scores, subwords
from nmt_nas.text.config import SOURCE, TARGET
from nmt_nas.text.lines import split_tokens
from nmt_nas.text.vocabulary import UNKNOWN_ID
from nmt_nas.translation.data import HeldOut

if TYPE_CHECKING:
    from nmt_nas.translation.inference import Inference

ON_RAW_TEXT = (SACREBLEU, CHRF, BITS_PER_CHARACTER)
DECODED = (BLEU, SACREBLEU, CHRF)
_SAMPLES = 6


def available_metrics(translates: bool, has_raw_text: bool) -> list[Metric]:
    offered = [PERPLEXITY, BLEU, *ON_RAW_TEXT] if has_raw_text else [PERPLEXITY, BLEU]
    return [metric for metric in offered if translates or metric not in DECODED]


def sample_rows(count: int) -> range:
    """Says which of a set's pairs are shown. They are evenly spread, and not picked for quality."""
    return range(0, count, math.ceil(count / _SAMPLES))


def score_of(name: str, sums: np.ndarray) -> np.ndarray:
    """Turns a metric's summed counts [..., n] into scores [...]."""
    if name == PERPLEXITY.name:
        with np.errstate(over="ignore"):
            return np.exp(sums[..., 0] / sums[..., 1])
    if name == BITS_PER_CHARACTER.name:
        return sums[..., 0] / sums[..., 1]
    if name == BLEU.name:
        return metrics.bleu_of(sums)
    if name == SACREBLEU.name:
        return raw_scores.sacrebleu_of(sums)
    return raw_scores.chrf_of(sums)


class Scorer:
    """It decodes the set at most once, so make a new one when the weights have changed."""

    def __init__(self, inference: "Inference", held_out: HeldOut) -> None:
        self._inference = inference
        self._held_out = held_out
        self._text = held_out.tokenizer.config

    def scores(self, names: Collection[str], batch_size: int) -> dict[str, float]:
        """Gives the perplexity, and the other metrics that are named."""
        total_loss, predictions = self._inference.total_loss(self._held_out.corpus, batch_size)
        sums = {PERPLEXITY.name: np.array([total_loss, predictions])}
        for name in names:
            if name == BITS_PER_CHARACTER.name:
                bits, characters = self._spelling.sum(axis=0)
                sums[name] = np.array([total_loss / math.log(2) + bits, characters])
            elif name != PERPLEXITY.name:
                sums[name] = self.counts(name).sum(axis=0)
        return {name: float(score_of(name, own)) for name, own in sums.items()}

    def counts(self, name: str) -> np.ndarray:
        """Gives a metric's counts [sentences, n], in an order that no model changes."""
        if name == PERPLEXITY.name:
            # Stored trials have these by length, and the bootstrap pairs rows by their position.
            by_length = np.argsort(self._held_out.corpus.target.lengths, kind="stable")
            return self._losses[by_length]
        if name == BITS_PER_CHARACTER.name:
            counts = self._spelling.copy()
            counts[:, 0] += self._losses[:, 0] / math.log(2)
            return counts
        if name == BLEU.name:
            return self._bleu_counts()
        outputs = list(map(self._held_out.tokenizer.decode, self._outputs))
        if name == SACREBLEU.name:
            return raw_scores.sacrebleu_statistics(outputs, self._raw_targets, self._text)
        return raw_scores.chrf_statistics(outputs, self._raw_targets, self._text)

    def samples(self) -> list[Sample]:
        decode = self._held_out.tokenizer.decode
        samples = []
        for row in sample_rows(len(self._outputs)):
            source, target = map(split_tokens, self._held_out.pairs[row])
            output = self._outputs[row]
            samples.append(Sample(decode(source, SOURCE), decode(target), decode(output)))
        return samples

    @functools.cached_property
    def _losses(self) -> np.ndarray:
        return self._inference.sentence_losses(self._held_out.corpus)

    @functools.cached_property
    def _outputs(self) -> list[list[str]]:
        sources = [split_tokens(source) for source, _ in self._held_out.pairs]
        return self._inference.translate(sources)

    @property
    def _raw_targets(self) -> list[str]:
        if self._held_out.raw_targets is None:
            raise ValueError("This data folder has no raw text.")
        return self._held_out.raw_targets

    @functools.cached_property
    def _spelling(self) -> np.ndarray:
        """[sentences, 2]: the bits that would spell out a target's unknown tokens, and its length.

        A model that predicts <unk> has not said which word it means. Without this charge, of 8 bits
        a byte, the smallest vocabulary would always seem the best. A line's end is one character.
        """
        vocabulary = self._held_out.sides[TARGET].vocabulary
        rows = []
        for (_, target), raw in zip(self._held_out.pairs, self._raw_targets, strict=True):
            tokens = split_tokens(target)
            pairs = zip(tokens, vocabulary.encode(tokens), strict=True)
            unknown = "".join(f"{token} " for token, index in pairs if index == UNKNOWN_ID)
            rows.append((8 * len(unknown.encode()), len(raw) + 1))
        return np.array(rows, np.float64)

    def _bleu_counts(self) -> np.ndarray:
        option = self._text.subword_option
        outputs = [subwords.join(option, tokens) for tokens in self._outputs]
        references = [metrics.unsegment(target, option) for _, target in self._held_out.pairs]
        if self._text.scores_characters:
            outputs = list(map(metrics.spaced_characters, outputs))
            references = list(map(metrics.spaced_characters, references))
        return metrics.bleu_statistics(outputs, references)
