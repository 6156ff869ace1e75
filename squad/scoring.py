"""SQuAD's official exact match and F1, from 0 to 100.

The official scorer counts words. Where the context is in a script without spaces, such as Chinese,
each of its characters is a word, and punctuation of any script is ignored, much as in MLQA.
"""

import dataclasses
import functools
import unicodedata
from collections.abc import Mapping, Sequence

from official.nlp.tools import squad_evaluate_v1_1

from nmt_nas.errors import InputError
from nmt_nas.text.languages import is_unspaced, language_of_script, space_out_unspaced
from squad.questions import Answer, Question, as_articles


def score(questions: Sequence[Question], predictions: Mapping[str, str]) -> dict[str, float]:
    """Unanswerable questions are left out. One without a prediction scores 0."""
    answerable = [question for question in questions if question.answers]
    if not answerable:
        raise InputError("No question of the reference has an answer.")
    predicted = [question for question in answerable if question.id in predictions]
    if not predicted:
        raise InputError("No prediction has the id of an answerable question of the reference.")
    answers = {question.id: _words(predictions[question.id], question) for question in predicted}
    articles = as_articles(map(_with_answers_in_words, predicted))
    # Scored apart from the missing ones, for each of which the scorer would log a line.
    official = squad_evaluate_v1_1.evaluate(articles, answers)
    scale = 100 * len(predicted) / len(answerable)
    return {
        "exact_match": scale * official["exact_match"],
        "f1": scale * official["final_f1"],
        "questions": len(answerable),
        "without_a_prediction": len(answerable) - len(predicted),
        "skipped_as_unanswerable": len(questions) - len(answerable),
    }


def _with_answers_in_words(question: Question) -> Question:
    answers = [Answer(_words(text, question), start) for text, start in question.answers]
    return dataclasses.replace(question, answers=tuple(answers))


def _words(answer: str, question: Question) -> str:
    """Gives an answer with spaces between the units that are to be counted."""
    if not _is_unspaced(question.context):
        return answer
    kept = (letter for letter in answer if not unicodedata.category(letter).startswith("P"))
    return space_out_unspaced("".join(kept))


@functools.lru_cache(maxsize=4096)
def _is_unspaced(context: str) -> bool:
    return is_unspaced(language_of_script([context]))
