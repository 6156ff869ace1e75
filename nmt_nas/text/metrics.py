"""The tutorial's translation metrics, all from 0 to 100."""

import collections
import statistics
from collections.abc import Sequence

import numpy as np


def unsegment(reference: str, subword_option: str) -> str:
    """Undoes subwords in a reference, as the tutorial's scorers do."""
    reference = reference.strip()
    if subword_option == "bpe":
        return reference.replace("@@ ", "")
    if subword_option == "spm":
        return "".join(reference.split()).replace("▁", " ").lstrip()
    return reference


def spaced_characters(line: str) -> str:
    return " ".join("".join(line.split()))


def tokenized_bleu(predictions: Sequence[str], references: Sequence[str]) -> float:
    """The tutorial's BLEU: 4-gram, unsmoothed, on the text's own tokens."""
    return float(bleu_of(bleu_statistics(predictions, references).sum(axis=0)))


def bleu_statistics(predictions: Sequence[str], references: Sequence[str]) -> np.ndarray:
    """[lines, 9]: matched n-grams of each order, predicted ones, and the reference's length."""
    counts = np.zeros((len(references), 9), np.int64)
    for row, (ours, theirs) in zip(counts, _token_pairs(predictions, references), strict=True):
        row[8] = len(theirs)
        for order in range(4):
            found = _ngrams(ours, order + 1)
            row[order], row[4 + order] = (found & _ngrams(theirs, order + 1)).total(), found.total()
    return counts


def bleu_of(sums: np.ndarray) -> np.ndarray:
    """From summed statistics [..., 9]."""
    matched, predicted = sums[..., :4], np.maximum(sums[..., 4:8], 1)
    brevity = np.exp(np.minimum(0, 1 - sums[..., 8] / predicted[..., 0]))
    return 100 * np.prod(matched / predicted, axis=-1) ** 0.25 * brevity


def rouge_l(predictions: Sequence[str], references: Sequence[str]) -> float:
    """The tutorial's ROUGE-L: the mean of each line's F score."""

    def f_score(prediction: list[str], reference: list[str]) -> float:
        common = _longest_common_subsequence(prediction, reference)
        precision, recall = common / len(prediction), common / len(reference)
        beta = precision / (recall + 1e-12)
        return (1 + beta**2) * recall * precision / (recall + beta**2 * precision + 1e-12)

    return 100 * statistics.fmean(f_score(*pair) for pair in _token_pairs(predictions, references))


def accuracy(predictions: Sequence[str], references: Sequence[str]) -> float:
    return 100 * statistics.fmean(p == r for p, r in _token_pairs(predictions, references))


def word_accuracy(predictions: Sequence[str], references: Sequence[str]) -> float:
    return 100 * statistics.fmean(
        sum(map(str.__eq__, prediction, reference)) / max(len(prediction), len(reference))
        for prediction, reference in _token_pairs(predictions, references)
    )


def _token_pairs(
    predictions: Sequence[str], references: Sequence[str]
) -> list[tuple[list[str], list[str]]]:
    # Not `split()`: in the tutorial an empty line is one empty token.
    pairs = zip(predictions, references, strict=True)
    return [(p.strip().split(" "), r.strip().split(" ")) for p, r in pairs]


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


METRICS = {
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
