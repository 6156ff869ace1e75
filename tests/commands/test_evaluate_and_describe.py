import json
import types

import pytest
import sacrebleu

from nmt_nas.text import metrics
from nmt_nas.text.config import TextConfig
from nmt_nas.text.lines import read_lines
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.translation.data import HeldOut
from nmt_nas.translation.scoring import Scorer


def test_evaluate_scores_raw_text(cli, tmp_path):
    references = ["The dog's ball is red, not blue.", "Two men walk down the street."]
    predictions = ["The dog's ball is red, or blue.", "two men walk down the street."]
    (tmp_path / "ref").write_bytes(("\r\n".join(references) + "\r\n\r\n").encode("utf-8-sig"))
    (tmp_path / "out").write_text("\n".join(predictions) + "\n\n")
    flags = [
        "evaluate",
        f"--reference_file={tmp_path / 'ref'}",
        f"--predictions_file={tmp_path / 'out'}",
    ]
    scores = json.loads(cli(*flags).out)
    assert scores["bleu"] == sacrebleu.corpus_bleu(predictions, [references]).score
    assert scores["chrf"] == sacrebleu.corpus_chrf(predictions, [references]).score
    assert "case:mixed|eff:no|tok:13a" in scores["bleu_signature"]
    assert scores["sentences"] == 2

    lower = json.loads(cli(*flags, "--lowercase").out)
    assert "case:lc" in lower["bleu_signature"]
    # Of 17 Moses tokens, one is wrong, and it is in 2, 3 and 3 of the longer n-grams.
    assert lower["tokenized_bleu"] == pytest.approx(
        100 * (16 / 17 * 13 / 15 * 10 / 13 * 8 / 11) ** 0.25
    )

    (tmp_path / "out").write_text(predictions[0])
    assert "out has 1 lines and " in cli(*flags, status=2).err


def test_every_reference_counts_and_a_baseline_is_tested_against(cli, tmp_path):
    texts = {
        "out": ["The dog runs across a field.", "Two men walk down the street."] * 10,
        "old": ["A dog is in a field.", "Some men are on a street."] * 10,
        "ref1": ["The dog runs across a field.", "Two people are walking."] * 10,
        "ref2": ["A dog crosses the grass.", "Two men walk down the road."] * 10,
    }
    for name, lines in texts.items():
        (tmp_path / name).write_text("\n".join(lines))
    flags = [f"--reference_file={tmp_path / name}" for name in ("ref1", "ref2")]
    flags += [f"--predictions_file={tmp_path / 'out'}", f"--baseline_file={tmp_path / 'old'}"]
    scores = json.loads(cli("evaluate", *flags).out)
    new, old = (
        sacrebleu.corpus_bleu(texts[name], [texts["ref1"], texts["ref2"]]).score
        for name in ("out", "old")
    )
    assert scores["bleu"] == new and "nrefs:2" in scores["bleu_signature"]
    test = scores["against_baseline"]["bleu"]
    assert test["difference"] == pytest.approx(new - old) and test["p_value"] < 0.01
    (tmp_path / "ref2").write_text("One line.")
    assert "ref2 has 1" in cli("evaluate", *flags, status=2).err


@pytest.mark.parametrize(("language", "tokens"), [("zh-CN", "zh"), ("JA", "char")])
def test_bleu_counts_characters_in_a_language_without_spaces(cli, tmp_path, language, tokens):
    (tmp_path / "ref").write_text("二人男道歩今日\n")
    (tmp_path / "out").write_text("二人男道歩今朝\n")
    expected = pytest.approx(100 * (6 / 7 * 5 / 6 * 4 / 5 * 3 / 4) ** 0.25)
    files = [f"--reference_file={tmp_path / 'ref'}", f"--predictions_file={tmp_path / 'out'}"]
    scores = json.loads(cli("evaluate", *files, f"--tgt={language}").out)
    assert (scores["bleu"], scores["tokenized_bleu"]) == (expected, expected)
    assert f"tok:{tokens}|" in scores["bleu_signature"]
    assert json.loads(cli("evaluate", *files).out)["bleu"] == expected, "the script tells enough"

    model = types.SimpleNamespace(translate=lambda sources: [["▁二人", "男道歩", "今朝"]])
    text = TextConfig("en", language, subword_option="spm")
    held_out = HeldOut([("▁two ▁men", "▁二 人男 道歩今日")], [], Tokenizer(text))
    counts = Scorer(model, held_out).counts("bleu")
    assert metrics.bleu_of(counts.sum(axis=0)) == expected


@pytest.mark.parametrize("option", ["bpe", "spm"])
def test_scores_of_the_tutorials_own_test_data(cli, real_data, option):
    output, reference = (
        real_data / "nmt-scorer-oracle" / f"deen_{name}" for name in ("output", f"ref_{option}")
    )
    flags = [
        f"--predictions_file={output}",
        f"--reference_file={reference}",
        f"--subword_option={option}",
    ]
    assert json.loads(cli("evaluate", "--tokenized", *flags).out)[
        "tokenized_bleu"
    ] == pytest.approx(22.5855084573)
    words = [metrics.unsegment(line, option) for line in read_lines(reference)]
    assert metrics.rouge_l(list(read_lines(output)), words) == pytest.approx(50.8429782599)


def test_describe_needs_only_an_architecture(cli):
    dot, bilinear = (
        json.loads(cli("describe", f"--attention_program={p}").out)
        for p in ("mul", "linear,identity,mul,add")
    )
    assert (bilinear["architecture"], bilinear["formula"]) == (
        "linear,mul",
        "score = sum(k * q·W0)",
    )
    assert bilinear["parameters"] - dot["parameters"] == 32 * 32
    cell = json.loads(cli("describe", "--cell=nascell", "--vocab_size=100").out)
    assert cell["parameters"] == 3 * 100 * 32 + 4 * (32 + 32) * 8 * 32


def test_describe_takes_a_preset(cli):
    described = json.loads(cli("describe", "--preset=multi30k", "--vocab_size=3000").out)
    lstms = sum((width + 256 + 1) * 4 * 256 for width in (256, 256, 512, 256))
    assert described["parameters"] == 3 * 3000 * 256 + lstms + (512 + 768) * 256 + 1
