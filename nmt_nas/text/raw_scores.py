"""sacreBLEU's BLEU and chrF on raw text, as counts for each line that add up to a corpus score.

Summing the counts of any sample of lines gives that sample's score, which makes a bootstrap quick.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from nmt_nas.text.config import TARGET, TextConfig
from nmt_nas.text.languages import language_of_script
from nmt_nas.text.lines import normalize

_BLEU_ORDERS = 4
_CHRF_BETA = 2  # Recall weighs this many times as much as precision.


def with_target_language(text: TextConfig, references: Sequence[str]) -> TextConfig:
    """Where no target language is given, takes the one of the references' script, or English."""
    if text.languages[TARGET]:
        return text
    return dataclasses.replace(text, tgt_language=language_of_script(references) or "en")


def sacrebleu_metrics(text: TextConfig) -> dict[str, Any]:
    """Makes sacreBLEU's metrics for the target language, under the keys "bleu" and "chrf"."""
    import sacrebleu

    return {
        "bleu": sacrebleu.BLEU(lowercase=text.lowercase, force=True, tokenize=_bleu_tokens(text)),
        "chrf": sacrebleu.CHRF(lowercase=text.lowercase),
    }


def _bleu_tokens(text: TextConfig) -> str:
    if text.tokenized:
        return "none"  # Tokenising again would split Moses's escapes, such as &apos;.
    language = text.languages[TARGET]
    if language == "zh":
        return "zh"
    # Korean has spaces, but between whole phrases. For it and for Japanese, sacreBLEU's own
    # tokenisers need MeCab and a dictionary.
    if text.scores_characters or language == "ko":
        return "char"
    return "13a"


def sacrebleu_statistics(
    predictions: Sequence[str], references: Sequence[str], text: TextConfig
) -> np.ndarray:
    """Gives [lines, 10]: the two lengths, matched n-grams of each order, and predicted ones."""
    return _statistics("bleu", predictions, references, text).reshape(-1, 10)


def chrf_statistics(
    predictions: Sequence[str], references: Sequence[str], text: TextConfig
) -> np.ndarray:
    """Gives [lines, 18]: for each of six orders, predicted, reference and matched n-grams."""
    return _statistics("chrf", predictions, references, text).reshape(-1, 18)


def _statistics(
    name: str, predictions: Sequence[str], references: Sequence[str], text: TextConfig
) -> np.ndarray:
    if len(predictions) != len(references):
        raise ValueError(f"{len(predictions)} predictions have {len(references)} references.")
    if not references:
        return np.zeros(0, np.int64)
    metric = sacrebleu_metrics(with_target_language(text, references))[name]
    # sacreBLEU has no public way to these counts. Its own significance tests use this method.
    rows = metric._extract_corpus_statistics(
        list(map(normalize, predictions)), [list(map(normalize, references))]
    )
    return np.array(rows, np.int64)


def sacrebleu_of(sums: np.ndarray) -> np.ndarray:
    """Gives BLEU [...] from summed statistics [..., 10], with sacreBLEU's default smoothing."""
    length = sums[..., 0]
    reference_length = sums[..., 1]
    matched = sums[..., 2 : 2 + _BLEU_ORDERS]
    predicted = sums[..., 2 + _BLEU_ORDERS :]
    # The first order with no match counts half a match, the second a quarter, and so on.
    smoothed = np.where(matched > 0, matched, 0.5 ** np.cumsum(matched == 0, axis=-1))
    precision = np.prod(_ratio(smoothed, predicted), axis=-1) ** (1 / _BLEU_ORDERS)
    brevity = np.exp(np.minimum(0, 1 - _ratio(reference_length, length)))
    return np.where(matched.any(axis=-1), 100 * brevity * precision, 0.0)


def chrf_of(sums: np.ndarray) -> np.ndarray:
    """Gives chrF [...] from summed statistics [..., 18]."""
    predicted = sums[..., 0::3]
    wanted = sums[..., 1::3]
    matched = sums[..., 2::3]
    orders = np.sum((predicted > 0) & (wanted > 0), axis=-1)
    precision = _ratio(_ratio(matched, predicted).sum(axis=-1), orders)
    recall = _ratio(_ratio(matched, wanted).sum(axis=-1), orders)
    weight = _CHRF_BETA**2
    return 100 * _ratio((1 + weight) * precision * recall, weight * precision + recall)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divides, and gives 0 where the denominator is 0."""
    return np.divide(
        numerator, denominator, out=np.zeros(np.shape(numerator)), where=denominator > 0
    )
