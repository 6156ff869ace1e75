"""Scores of raw text, against sacreBLEU's own."""

import numpy as np
import pytest
import sacrebleu
from sacrebleu.significance import PairedTest

from nmt_nas.text import raw_scores
from nmt_nas.text.config import TextConfig
from nmt_nas.text.evaluation import paired_test, score_lines

ENGLISH = TextConfig(tgt="en")
REFERENCES = ["The dog's ball is red, not blue.", "Two men walk down the street.", "Hi", "a b c d"]
PREDICTIONS = ["The dog's ball is red, or blue.", "two men the walk street", "", "w x y z"]
OTHERS = ["The ball is red, or blue.", "two men walk", "Hello there", "w x y z z"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (TextConfig(tgt="en", subword_option="spm"), {}),
        (TextConfig(tgt="en", lowercase=True), {"lowercase": True}),
        (TextConfig(tgt="en", tokenized=True), {"tokenize": "none"}),
        (TextConfig(tgt="jpn"), {"tokenize": "char"}),
    ],
)
def test_summed_statistics_give_sacrebleus_score_of_any_sample(text, options):
    samples = np.array([[a, b] for a in range(4) for b in range(4)]).reshape(2, 8, 2)
    chrf = sacrebleu.CHRF(lowercase=text.lowercase)
    for statistics, score_of, metric in (
        (raw_scores.sacrebleu_statistics, raw_scores.sacrebleu_of, sacrebleu.BLEU(**options)),
        (raw_scores.chrf_statistics, raw_scores.chrf_of, chrf),
    ):
        counts = statistics(PREDICTIONS, REFERENCES, text)
        expected = [
            metric.corpus_score([PREDICTIONS[i] for i in rows], [[REFERENCES[i] for i in rows]])
            for rows in samples.reshape(-1, 2)
        ]
        found = score_of(counts[samples].sum(axis=-2))
        assert found.shape == (2, 8)
        assert found.ravel() == pytest.approx([result.score for result in expected])
        whole = metric.corpus_score(PREDICTIONS, [REFERENCES]).score
        assert float(score_of(counts.sum(axis=0))) == pytest.approx(whole)


def test_several_references_all_count():
    both = [REFERENCES, OTHERS]
    scores = score_lines(PREDICTIONS, REFERENCES, ENGLISH, [OTHERS])
    assert scores["bleu"] == sacrebleu.corpus_bleu(PREDICTIONS, both).score
    assert scores["chrf"] == sacrebleu.corpus_chrf(PREDICTIONS, both).score
    assert "nrefs:2" in scores["bleu_signature"]
    # The first is as near to its longer reference as to its shorter, and the second is nearer.
    lines = ["a b c d e", "a a b b c c d"]
    both = [["a b c d e f", "a a b c d e f g h"], ["a b c d", "b b c"]]
    expected = sacrebleu.corpus_bleu(lines, both, tokenize="none", smooth_method="none")
    scores = score_lines(lines, both[0], TextConfig(tokenized=True), both[1:])
    assert scores["tokenized_bleu"] == pytest.approx(expected.score)
    assert expected.bp < 1


@pytest.mark.parametrize(
    ("reference", "language", "tokens"),
    [
        ("我有三本关于 Python 的书，都是新的", "cmn", "zh"),
        ("私は毎朝東京の学校に行きます", "ja", "char"),
        ("나는 학교에 갑니다", "ko_KR", "char"),
        ("ฉันทำงานที่บ้าน", "th", "char"),
        ("The sign on the old gate says 北京 in red", "en", "13a"),
    ],
)
def test_the_script_chooses_the_tokens_where_no_language_is_given(reference, language, tokens):
    prediction = reference[:-1] + "x"
    expected = sacrebleu.corpus_bleu([prediction], [[reference]], tokenize=tokens).score
    guessed = score_lines([prediction], [reference], TextConfig())
    told = score_lines([prediction], [reference], TextConfig(tgt=language))
    assert guessed["bleu"] == told["bleu"] == expected > 70
    assert f"tok:{tokens}|" in guessed["bleu_signature"]
    assert guessed["tokenized_bleu"] > 70


def test_the_paired_test_is_sacrebleus_whatever_the_environments_seed(monkeypatch):
    monkeypatch.delenv("SACREBLEU_SEED", raising=False)
    systems = [("a", PREDICTIONS), ("b", OTHERS)]
    scorers = {"bleu": sacrebleu.BLEU(), "chrf": sacrebleu.CHRF()}
    _, expected = PairedTest(systems, scorers, [REFERENCES], test_type="bs", n_samples=200)()
    monkeypatch.setenv("SACREBLEU_SEED", "7")
    found = paired_test(PREDICTIONS, OTHERS, REFERENCES, ENGLISH, resamples=200)
    for name, (before, after) in (("bleu", expected["BLEU"]), ("chrf", expected["chrF2"])):
        assert (found[name]["baseline"], found[name]["score"]) == (before.score, after.score)
        assert found[name]["p_value"] == after.p_value
        assert "bs:200|seed:12345" in found[name]["signature"]
    same = paired_test(OTHERS, OTHERS, REFERENCES, ENGLISH, resamples=20)
    assert same["bleu"]["p_value"] == same["chrf"]["p_value"] == 1
