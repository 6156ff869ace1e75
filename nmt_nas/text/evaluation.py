"""The scores that `evaluate` reports."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

from nmt_nas.text import metrics
from nmt_nas.text.config import TARGET, TextConfig
from nmt_nas.text.lines import normalize
from nmt_nas.text.raw_scores import sacrebleu_metrics, with_target_language
from nmt_nas.text.tokenizer import moses_for

Lines = Sequence[str]
_SEED_VARIABLE = "SACREBLEU_SEED"
_SEED = 12345  # sacreBLEU's default.


def score_lines(
    predictions: Lines, references: Lines, text: TextConfig, more_references: Sequence[Lines] = ()
) -> dict[str, Any]:
    """Gives sacreBLEU's BLEU and chrF with their signatures, and the tutorial's BLEU on tokens.

    Args:
      predictions: the translations.
      references: a line for each of them.
      text: the language, casing and form of both, and any subwords to undo in the references.
        With no target language, the references' script decides.
      more_references: further whole sets of references.
    """
    reference_sets = _unsegmented([references, *more_references], text)
    scored = with_target_language(text, reference_sets[0])
    tidy_predictions = _tidy(predictions)
    tidy_references = list(map(_tidy, reference_sets))
    scores: dict[str, Any] = {}
    for name, metric in sacrebleu_metrics(scored).items():
        scores[name] = metric.corpus_score(tidy_predictions, tidy_references).score
        scores[f"{name}_signature"] = str(metric.get_signature())
    tokens = [
        _tutorial_tokens(lines, text, scored.scores_characters)
        for lines in (predictions, *reference_sets)
    ]
    scores["tokenized_bleu"] = metrics.tokenized_bleu(*tokens)
    scores["sentences"] = len(references)
    return scores


def paired_test(
    baseline: Lines,
    predictions: Lines,
    references: Lines,
    text: TextConfig,
    more_references: Sequence[Lines] = (),
    resamples: int = 1000,
) -> dict[str, dict[str, Any]]:
    """Tests two outputs against each other with sacreBLEU's paired bootstrap, always seeded alike.

    Returns:
      For "bleu" and "chrf": the `baseline`'s score, the predictions' `score`, their `difference`,
      its `p_value`, and the test's `signature`.
    """
    from sacrebleu.significance import PairedTest

    reference_sets = _unsegmented([references, *more_references], text)
    if len({len(lines) for lines in (baseline, predictions, *reference_sets)}) > 1:
        raise ValueError("The outputs and references must match line for line.")
    scorers = sacrebleu_metrics(with_target_language(text, reference_sets[0]))
    systems = [("baseline", _tidy(baseline)), ("predictions", _tidy(predictions))]
    tidy_references = list(map(_tidy, reference_sets))
    with _seeded():
        test = PairedTest(systems, scorers, tidy_references, test_type="bs", n_samples=resamples)
        signatures, results = test()
    report = {}
    for name, (their_name, signature) in zip(scorers, signatures.items(), strict=True):
        before, after = results[their_name]
        difference = after.score - before.score
        report[name] = {
            "baseline": before.score,
            "score": after.score,
            "difference": difference,
            # sacreBLEU counts the resamples that differ by more, so it finds equals significant.
            "p_value": after.p_value if difference else 1.0,
            "signature": str(signature),
        }
    return report


@contextlib.contextmanager
def _seeded() -> Iterator[None]:
    """sacreBLEU takes its seed from the environment alone."""
    before = os.environ.get(_SEED_VARIABLE)
    os.environ[_SEED_VARIABLE] = str(_SEED)
    try:
        yield
    finally:
        if before is None:
            del os.environ[_SEED_VARIABLE]
        else:
            os.environ[_SEED_VARIABLE] = before


def _unsegmented(reference_sets: Sequence[Lines], text: TextConfig) -> list[list[str]]:
    option = text.subword_option
    return [[metrics.unsegment(line, option) for line in lines] for lines in reference_sets]


def _tidy(lines: Lines) -> list[str]:
    return [normalize(line) for line in lines]


def _tutorial_tokens(lines: Lines, text: TextConfig, by_character: bool) -> Lines:
    if by_character:
        lines = [metrics.spaced_characters(line) for line in _tidy(lines)]
    elif not text.tokenized:
        moses = moses_for(text.languages[TARGET] or "en")
        lines = [moses.tokenize(line) for line in _tidy(lines)]
    if text.lowercase:
        lines = [line.lower() for line in lines]
    return lines
