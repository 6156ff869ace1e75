"""SQuAD's official exact match and F1, from 0 to 100."""

from collections.abc import Mapping, Sequence

from official.nlp.tools import squad_evaluate_v1_1

from nmt_nas.errors import InputError
from squad.questions import Question, as_articles


def score(questions: Sequence[Question], predictions: Mapping[str, str]) -> dict[str, float]:
    """Unanswerable questions are left out. One without a prediction scores 0."""
    answerable = [question for question in questions if question.answers]
    if not answerable:
        raise InputError("No question of the reference has an answer.")
    predicted = [question for question in answerable if question.id in predictions]
    if not predicted:
        raise InputError("No prediction has the id of an answerable question of the reference.")
    # Scored apart from the missing ones, for each of which the scorer would log a line.
    official = squad_evaluate_v1_1.evaluate(as_articles(predicted), predictions)
    scale = 100 * len(predicted) / len(answerable)
    return {
        "exact_match": scale * official["exact_match"],
        "f1": scale * official["final_f1"],
        "questions": len(answerable),
        "without_a_prediction": len(answerable) - len(predicted),
        "skipped_as_unanswerable": len(questions) - len(answerable),
    }
