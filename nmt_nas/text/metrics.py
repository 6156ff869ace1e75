"""The tutorial's translation metrics, all from 0 to 100."""

import collections
import math
import statistics
from collections.abc import Sequence


def unsegment(reference: str, subword_option: str) -> str:
    """Undoes subwords in a reference, as the tutorial's scorers do."""
    reference = reference.strip()
    if subword_option == "bpe":
        return reference.replace("@@ ", "")
    if subword_option == "spm":
        return "".join(reference.split()).replace("▁", " ").lstrip()
    return reference


def tokenized_bleu(predictions: Sequence[str], references: Sequence[str]) -> float:
    """The tutorial's BLEU: 4-gram, unsmoothed, on the text's own tokens."""
    matches, possible = [0] * 4, [0] * 4
    reference_length = 0
    for prediction, reference in _token_pairs(predictions, references):
        reference_length += len(reference)
        for order in range(4):
            found = _ngrams(prediction, order + 1)
            matches[order] += (found & _ngrams(reference, order + 1)).total()
            possible[order] += found.total()
    if not all(matches):
        return 0.0
    precision = statistics.geometric_mean(m / p for m, p in zip(matches, possible, strict=True))
    return 100 * precision * math.exp(min(0.0, 1 - reference_length / possible[0]))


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
