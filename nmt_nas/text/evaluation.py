"""The scores that `evaluate` reports."""

from collections.abc import Sequence
from typing import Any

import sacrebleu

from nmt_nas.text import metrics
from nmt_nas.text.config import TextConfig
from nmt_nas.text.tokenizer import Moses, normalize


def score_lines(
    predictions: Sequence[str], references: Sequence[str], text: TextConfig
) -> dict[str, Any]:
    """sacreBLEU's BLEU and chrF with their signatures, and the tutorial's BLEU on Moses tokens."""
    references = [metrics.unsegment(line, text.subword_option) for line in references]
    sides = [[normalize(line) for line in lines] for lines in (predictions, references)]
    bleu = sacrebleu.BLEU(lowercase=text.lowercase, force=True, tokenize=_sacrebleu_tokens(text))
    scores: dict[str, Any] = {}
    for name, metric in (("bleu", bleu), ("chrf", sacrebleu.CHRF(lowercase=text.lowercase))):
        scores[name] = metric.corpus_score(sides[0], [sides[1]]).score
        scores[f"{name}_signature"] = str(metric.get_signature())

    if text.tokenized:
        sides = [list(predictions), references]
    else:
        tokenize = metrics.spaced_characters if text.scores_characters else Moses(text.tgt).tokenize
        sides = [[tokenize(line) for line in lines] for lines in sides]
    if text.lowercase:
        sides = [[line.lower() for line in lines] for lines in sides]
    return {
        **scores,
        "tokenized_bleu": metrics.tokenized_bleu(*sides),
        "sentences": len(references),
    }


def _sacrebleu_tokens(text: TextConfig) -> str:
    if text.scores_characters:
        return "zh" if text.tgt.lower().startswith("zh") else "char"
    # Tokenising tokens again would split Moses's escapes, such as &apos;, into several words.
    return "none" if text.tokenized else "13a"
