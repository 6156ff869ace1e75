"""What models are judged by: metrics, each with its direction, and a picture of attention."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

Scores = Mapping[str, float]  # By the metric's name.


@dataclasses.dataclass(frozen=True)
class Metric:
    """A named score, and which way is better."""

    name: str
    lower_is_better: bool = False
    # None means that nobody has said. See `search/rewards.py` for what depends on it.
    can_be_negative: bool | None = None
    digits: int = 2  # To show after the point, in a comparison.

    @classmethod
    def of(cls, declared: "Metric | str") -> "Metric":
        """A task may give a bare name. Then lower is better only for perplexity and loss."""
        if isinstance(declared, Metric):
            return declared
        return cls(declared, lower_is_better=declared in ("perplexity", "loss"))

    def gain(self, score: float) -> float:
        """Gives a number that is higher for a better score."""
        return -score if self.lower_is_better else score


def _percentage(name: str) -> Metric:
    return Metric(name, can_be_negative=False)


def _cost(name: str) -> Metric:
    return Metric(name, lower_is_better=True, can_be_negative=False, digits=3)


PERPLEXITY = _cost("perplexity")
BLEU = _percentage("bleu")  # The tutorial's, on the data folder's words.
# These three are of the raw text, and so compare models whose vocabularies differ.
SACREBLEU = _percentage("sacrebleu")
CHRF = _percentage("chrf")
BITS_PER_CHARACTER = _cost("bits_per_character")
F1 = _percentage("f1")
EXACT_MATCH = _percentage("exact_match")

_OURS = {
    metric.name: metric
    for metric in (PERPLEXITY, BLEU, SACREBLEU, CHRF, BITS_PER_CHARACTER, F1, EXACT_MATCH)
}


def our_metric(name: str) -> Metric:
    """Finds a metric of our own models. Those that only the tutorial has are percentages."""
    return _OURS.get(name) or _percentage(name)


def show_score(name: str, score: float, sign: str = "") -> str:
    """With a `sign` of +, it shows a difference. Only bits a character need a third digit."""
    return f"{score:{sign}.{3 if name == BITS_PER_CHARACTER.name else 2}f}"


class Sample(NamedTuple):
    """What a model makes of one example."""

    source: str
    reference: str
    output: str


class AttentionMap(NamedTuple):
    """Where a model attends on one example."""

    queries: Sequence[str]
    keys: Sequence[str]
    weights: Sequence[Sequence[float]]  # [queries, keys]

    @classmethod
    def of(cls, queries: Sequence[str], keys: Sequence[str], weights: np.ndarray) -> "AttentionMap":
        rounded = np.nan_to_num(weights).astype(float).round(2)
        return cls(queries, keys, rounded.tolist())
