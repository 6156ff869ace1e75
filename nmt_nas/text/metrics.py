"""The tutorial's translation metrics, all from 0 to 100."""

import collections
import statistics
from collections.abc import Callable, Sequence

import numpy as np

from nmt_nas.text import subwords

_ORDERS = 4  # BLEU counts n-grams of up to this many tokens.


def unsegment(reference: str, subword_option: str) -> str:
    """Undoes subwords in a reference, as the tutorial's scorers do."""
    reference = reference.strip()
    if subword_option == "bpe":
        return reference.replace("@@ ", "")
    if subword_option == "spm":
        return subwords.join_pieces(reference.split()).lstrip()
    return reference


def spaced_characters(line: str) -> str:
    return " ".join("".join(line.split()))


def tokenized_bleu(
    predictions: Sequence[str], references: Sequence[str], *more_references: Sequence[str]
) -> float:
    """Gives the tutorial's BLEU: 4-gram, unsmoothed, on the text's own tokens."""
    return float(bleu_of(bleu_statistics(predictions, references, *more_references).sum(axis=0)))


def bleu_statistics(
    predictions: Sequence[str], references: Sequence[str], *more_references: Sequence[str]
) -> np.ndarray:
    """Gives [lines, 9]: matched n-grams of each order, predicted ones, and the reference's length.

    Several references count as in sacreBLEU: an n-gram matches as often as it stands in any one
    of them, and the length is the one nearest to the prediction's, or the shorter of two.
    """
    lines = zip(predictions, references, *more_references, strict=True)
    rows = [_line_statistics(*map(_tokens, versions)) for versions in lines]
    return np.array(rows, np.int64).reshape(-1, 2 * _ORDERS + 1)


def _line_statistics(prediction: list[str], *references: list[str]) -> list[int]:
    matched = []
    predicted = []
    for order in range(1, _ORDERS + 1):
        found = _ngrams(prediction, order)
        wanted = _ngrams(references[0], order)
        for reference in references[1:]:
            wanted |= _ngrams(reference, order)
        matched.append((found & wanted).total())
        predicted.append(found.total())
    lengths = sorted(map(len, references))
    nearest = min(lengths, key=lambda length: abs(length - len(prediction)))
    return [*matched, *predicted, nearest]


def bleu_of(sums: np.ndarray) -> np.ndarray:
    """Gives scores [...] from summed statistics [..., 9]."""
    matched = sums[..., :_ORDERS]
    predicted = np.maximum(sums[..., _ORDERS : 2 * _ORDERS], 1)
    reference_length = sums[..., 2 * _ORDERS]
    brevity = np.exp(np.minimum(0, 1 - reference_length / predicted[..., 0]))
    return 100 * np.prod(matched / predicted, axis=-1) ** (1 / _ORDERS) * brevity


def rouge_l(predictions: Sequence[str], references: Sequence[str]) -> float:
    """Gives the tutorial's ROUGE-L: the mean of each line's F score."""

    def f_score(prediction: list[str], reference: list[str]) -> float:
        common = _longest_common_subsequence(prediction, reference)
        precision = common / len(prediction)
        recall = common / len(reference)
        beta = precision / (recall + 1e-12)
        return (1 + beta**2) * recall * precision / (recall + beta**2 * precision + 1e-12)

    return 100 * statistics.fmean(f_score(*pair) for pair in _token_pairs(predictions, references))


def accuracy(predictions: Sequence[str], references: Sequence[str]) -> float:
    """Gives the share of lines that equal their reference."""
    pairs = _token_pairs(predictions, references)
    return 100 * statistics.fmean(prediction == reference for prediction, reference in pairs)


def word_accuracy(predictions: Sequence[str], references: Sequence[str]) -> float:
    """Gives the mean share of a line's positions that hold the reference's word."""
    return 100 * statistics.fmean(
        sum(map(str.__eq__, prediction, reference)) / max(len(prediction), len(reference))
        for prediction, reference in _token_pairs(predictions, references)
    )


def _token_pairs(
    predictions: Sequence[str], references: Sequence[str]
) -> list[tuple[list[str], list[str]]]:
    return list(zip(map(_tokens, predictions), map(_tokens, references), strict=True))


def _tokens(line: str) -> list[str]:
    # Not `split()`: in the tutorial an empty line is one empty token.
    return line.strip().split(" ")


def _ngrams(tokens: list[str], order: int) -> collections.Counter[tuple[str, ...]]:
    return collections.Counter(zip(*(tokens[start:] for start in range(order)), strict=False))


def _longest_common_subsequence(first: list[str], second: list[str]) -> int:
    above = [0] * (len(second) + 1)
    for token in first:
        row = [0]
        for column, other in enumerate(second):
            row.append(above[column] + 1 if token == other else max(above[column + 1], row[-1]))
        above = row
    return above[-1]


METRICS: dict[str, Callable[[Sequence[str], Sequence[str]], float]] = {
    "bleu": tokenized_bleu,
    "rouge": rouge_l,
    "accuracy": accuracy,
    "word_accuracy": word_accuracy,
}


def score(
    metric: str, predictions: Sequence[str], references: Sequence[str], subword_option: str
) -> float:
    """As in the tutorial, the two accuracies leave a reference's subwords as they are."""
    option = subword_option if metric in ("bleu", "rouge") else ""
    return METRICS[metric](predictions, [unsegment(line, option) for line in references])
