import pytest

from squad.questions import Answer, Question
from squad.scoring import score

CHINESE = "他于1990年在北京大学学习 Python 语言。"


@pytest.mark.parametrize(
    ("context", "answer", "prediction", "exact_match", "f1"),
    [
        (CHINESE, "北京大学", "在北京大学", 0, 8 / 9),
        (CHINESE, "北京大学", "《北京 大学》。", 1, 1),
        (CHINESE, "1990", "1990年", 0, 2 / 3),
        (CHINESE, "Python 语言", "python", 0, 1 / 2),
        ("แมวสีดำ", "สีดำ", "ดำ", 0, 2 / 3),
        # Among English words, the official scorer's rules hold.
        ("The dynasty's law code was called 大元通制.", "大元通制", "大元", 0, 0),
        ("It is the “red” ball.", "the “red” ball", "red ball", 0, 1 / 2),
    ],
)
def test_unspaced_answers_are_scored_by_character(context, answer, prediction, exact_match, f1):
    question = Question("id", "?", context, (Answer(answer, context.index(answer)),))
    scores = score([question], {"id": prediction})
    assert scores["exact_match"] == 100 * exact_match
    assert scores["f1"] == pytest.approx(100 * f1)
