"""The text pipeline against the figures that tensorflow/nmt gives."""

import json

import numpy as np
import pytest

from nmt_nas.errors import InputError
from nmt_nas.text import metrics, subwords
from nmt_nas.text.batches import training_batches
from nmt_nas.text.config import BatchConfig
from nmt_nas.text.corpus import BatchOrder, Corpus, bucket_of
from nmt_nas.text.lines import read_lines
from nmt_nas.text.vocabulary import Vocabulary
from tests.paths import TABLES


def table(name):
    return json.loads((TABLES / f"{name}.json").read_text())


@pytest.mark.parametrize("case", table("buckets"))
def test_buckets(case):
    source, target, expected = np.array(case["rows"]).T
    config = BatchConfig(num_buckets=case["num_buckets"], src_max_len=case["src_max_len"] or 0)
    np.testing.assert_array_equal(bucket_of(source, target, config), expected)


def test_pipeline():
    case = table("pipeline")
    pairs = zip(case["src_lines"], case["tgt_lines"], strict=True)
    corpus = Corpus(
        pairs, [Vocabulary(case["vocab"])] * 2, (case["src_max_len"], case["tgt_max_len"])
    )
    order = BatchOrder(corpus.lengths, BatchConfig(num_buckets=1), 0)
    batch = next(iter(training_batches(corpus, order, start=0)))
    rows = zip(*(tensor.numpy().tolist() for tensor in batch), strict=True)
    assert sorted(rows) == sorted(
        tuple(map(row.get, batch._fields)) for row in case["rows_in_any_order"]
    )


@pytest.mark.parametrize("case", table("detokenize"))
def test_detokenize(case):
    vocabulary = Vocabulary(dict.fromkeys(["<unk>", "<s>", "</s>", *case["tokens"]]))
    tokens = vocabulary.decode(vocabulary.encode(case["tokens"]))
    assert subwords.join(case["subword_option"], tokens, drop_unfinished=True) == case["text"]


@pytest.mark.parametrize("case", table("check_vocab"), ids=lambda case: case["file"])
def test_vocabulary_check(case, tmp_path):
    path = tmp_path / case["file"]
    path.write_text("\n".join(case["lines"]) + "\n")
    if "error" in case:
        with pytest.raises(InputError, match=case["error"]):
            Vocabulary.read(path, **case["options"])
    else:  # Where the tutorial makes duplicates and then aborts, each token is kept once.
        assert list(Vocabulary.read(path, **case["options"]).tokens) == list(
            dict.fromkeys(case["lines_used"])
        )


@pytest.mark.parametrize("case", table("metrics/expected"))
def test_metrics(case):
    predictions, references = (
        list(read_lines(TABLES / "metrics" / case[k])) for k in ("hyp", "ref")
    )
    words = [metrics.unsegment(line, case["subword_option"]) for line in references]
    assert metrics.tokenized_bleu(predictions, words) == pytest.approx(case["bleu"])
    assert metrics.rouge_l(predictions, words) == pytest.approx(case["rouge"])
    assert metrics.accuracy(predictions, references) == pytest.approx(case["accuracy"])
    assert metrics.word_accuracy(predictions, references) == pytest.approx(case["word_accuracy"])
