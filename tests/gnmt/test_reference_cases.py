"""Parity with tensorflow/nmt, on the checkpoints and figures that it produced."""

import json

import numpy as np
import pytest
import tensorflow as tf

from nmt_nas.text import metrics, subwords
from nmt_nas.text.batches import BATCH_SPEC, Batch, make_batch
from nmt_nas.text.corpus import Corpus
from nmt_nas.text.lines import read_pairs
from nmt_nas.training import checkpoints
from nmt_nas.training.trainer import STEP_NAME, Trainer
from nmt_nas.translation.inference import Inference
from nmt_nas.tutorial.folder import TutorialFolder
from tests.paths import CASES

NAMES = sorted(path.parent.name for path in CASES.glob("*/expected.json"))


class Case:
    def __init__(self, name):
        self.folder = CASES / name
        self.hparams = json.loads((self.folder / "hparams").read_text())
        self.expected = json.loads((self.folder / "expected.json").read_text())
        self.arrays = np.load(self.folder / "expected.npz")
        saved = TutorialFolder.open(self.folder)
        self.settings, sides = saved.settings, saved.sides
        self.vocabularies = [side.vocabulary for side in sides]
        self.model = self.settings.build_model(sides)
        (self.prefix,) = checkpoints.list_checkpoints(self.folder)
        self.tensors = saved.read_checkpoint(self.prefix)
        self.restore()

    def restore(self):
        checkpoints.assign(self.model.named_weights(), self.tensors, self.prefix)

    def pairs(self, split):
        paths = (CASES / "corpus" / f"{split}.{self.hparams[side]}" for side in ("src", "tgt"))
        return list(read_pairs(*paths))

    def corpus(self, split, limits=(0, 0)):
        return Corpus(self.pairs(split), self.vocabularies, limits)

    def batch(self, rows=range(6)):
        return make_batch(self.corpus("batch"), np.array(rows))

    def inference(self, **overrides):
        return Inference(self.model, self.vocabularies, self.settings.with_decoding(overrides))


@pytest.fixture(scope="module", params=NAMES)
def case(request):
    return Case(request.param)


def test_all_fourteen_cases_are_here():
    assert len(NAMES) == 14


def test_weights_are_exactly_the_checkpoints(case):
    shapes = {name: list(weight.shape) for name, weight in case.model.named_weights().items()}
    assert {**shapes, STEP_NAME: []} == case.expected["variables"]
    assert len(case.model.trainable_weights) == len(shapes)


def test_batch_and_logits(case):
    batch = case.batch()
    for name, array in batch._asdict().items():
        np.testing.assert_array_equal(array, case.arrays[name])
    expected = case.arrays["logits"]
    real = np.arange(expected.shape[1]) < batch.target_length[:, None]
    logits = case.model(Batch(*map(tf.constant, batch))).numpy()
    np.testing.assert_allclose(
        logits[real], expected[real], rtol=0, atol=1e-5 * abs(expected).max()
    )


def test_update(case, request):
    # Tracing takes ten times as long as an update, so one graph stands for all: that of the case
    # with several batches.
    if "adam_steps" not in case.expected:
        request.getfixturevalue("untraced")
    expected = case.expected
    steps = expected.get("adam_steps", [{**expected, "rows": range(6)}])
    trainer = Trainer(case.model, case.settings.training, BATCH_SPEC)
    trainer.named_state()[STEP_NAME].assign(case.tensors[STEP_NAME])
    reports = list(trainer.run(lambda _: [case.batch(step["rows"]) for step in steps]))
    after = {name: weight.numpy() for name, weight in case.model.named_weights().items()}
    case.restore()

    assert reports[0].learning_rate == pytest.approx(expected["learning_rate"], rel=1e-5)
    assert reports[0].predictions == expected["predict_count"]
    assert reports[0].words == expected["word_count"]
    for report, step in zip(reports, steps, strict=True):
        assert report.loss == pytest.approx(step["loss"], rel=1e-5)
        assert report.grad_norm == pytest.approx(step["grad_norm"], rel=1e-5)
    for name, weight in after.items():
        wanted = case.arrays[f"after/{name}"]
        if case.folder.name == "partitioned" and name.startswith("embeddings/"):
            weight = np.concatenate([weight[0::2], weight[1::2]])
        tolerance = 1e-5 * max(1, abs(wanted).max())
        np.testing.assert_allclose(weight, wanted, rtol=0, atol=tolerance, err_msg=name)


def test_perplexity(case, untraced):
    decoding = case.settings.decoding
    corpus = case.corpus("dev", (decoding.src_max_len_infer, decoding.tgt_max_len_infer))
    perplexity = case.inference().perplexity(corpus, batch_size=7)  # Two unequal batches.
    assert perplexity == pytest.approx(case.expected["dev_perplexity"], rel=1e-5)


def test_alignment(case):
    if not case.settings.model.attends:
        assert "alignment" not in case.arrays
        return
    line, ids = (case.expected["alignment"][key] for key in ("dev_line", "ids"))
    corpus = case.corpus("dev", (case.settings.decoding.src_max_len_infer, 0))
    batch = make_batch(corpus, np.array([line]))
    batch = batch._replace(target_input=[[1, *ids[:-1]]], target_length=[len(ids)])
    alignments = case.model.alignments(Batch(*map(tf.constant, batch)))
    np.testing.assert_allclose(alignments[0], case.arrays["alignment"], rtol=0, atol=1e-5)


def encoding_once(make_stepper):
    """Lets all the ways of decoding a batch share one pass of the encoder."""
    steppers = {}

    def stepper(source, lengths):
        key = source.numpy().tobytes()
        if key not in steppers:
            steppers[key] = make_stepper(source, lengths)
        return steppers[key]

    return stepper


def test_decodes(case, untraced, monkeypatch):
    monkeypatch.setattr(case.model, "stepper", encoding_once(case.model.stepper))
    decoding, option = case.settings.decoding, case.hparams["subword_option"]
    corpus = case.corpus("dev", (decoding.src_max_len_infer, 0))
    assert len(case.expected["decodes"]) == (4 if case.settings.model.attends else 3)
    for expected in case.expected["decodes"].values():
        settings = dict(expected["settings"])
        del settings["num_translations_per_input"]
        inference = case.inference(**settings)
        ids, scores = [], []
        for first in range(0, len(corpus), decoding.infer_batch_size):
            batch = make_batch(corpus, np.arange(len(corpus))[first:][: decoding.infer_batch_size])
            lengths = batch.source_length
            # The tutorial's limit is the whole batch's.
            limits = np.full_like(lengths, decoding.tgt_max_len_infer or 2 * lengths.max())
            decoded = inference.decode_batch(
                *map(tf.constant, (batch.source, lengths, limits, lengths.astype(np.int64)))
            )
            for row in decoded.ids.numpy().reshape(-1, decoded.ids.shape[2]).tolist():
                ids.append(row[: row.index(2) + 1] if 2 in row else row)
            scores += decoded.scores.numpy().ravel().tolist()

        assert ids == expected["ids"]
        tokens = map(case.vocabularies[1].decode, ids)
        lines = [subwords.join(option, sentence, drop_unfinished=True) for sentence in tokens]
        assert lines == expected["lines"]
        if "scores" in expected:
            np.testing.assert_allclose(scores, expected["scores"], rtol=0, atol=1e-4)
        else:
            references = [metrics.unsegment(target, option) for _, target in case.pairs("dev")]
            assert metrics.tokenized_bleu(lines, references) == pytest.approx(expected["dev_bleu"])
