"""What `translate` offers beyond one line for a line, on the original's checkpoints."""

import dataclasses
import json
import math
import shutil

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from nmt_nas import api
from nmt_nas.errors import InputError
from nmt_nas.seq2seq.translator import Translator
from nmt_nas.text.batches import make_batch
from nmt_nas.text.corpus import Corpus
from nmt_nas.training import checkpoints
from nmt_nas.translation.blocking import block_repeats
from nmt_nas.translation.ensemble import load_ensemble
from nmt_nas.tutorial.folder import open_model_folder
from tests.paths import CASES

pytestmark = pytest.mark.usefixtures("untraced")
MODEL = CASES / "iwslt15"
OTHER = CASES / "gru"
SOURCES = (CASES / "corpus" / "dev.src").read_text().splitlines()
TARGETS = (CASES / "corpus" / "dev.tgt").read_text().splitlines()
EXPECTED = json.loads((MODEL / "expected.json").read_text())
GREEDY = EXPECTED["decodes"]["greedy"]["lines"]


def probabilities(model_dirs, pairs):
    """Each model's own [pairs, steps, vocabulary], averaged in NumPy; and the batch."""
    folders = [open_model_folder(path) for path in model_dirs]
    corpus = Corpus(pairs, [side.vocabulary for side in folders[0].sides])
    batch = tf.nest.map_structure(tf.constant, make_batch(corpus, np.arange(len(pairs))))
    each = [softmax(folder.load_model(folder.settings)(batch), axis=-1) for folder in folders]
    return np.mean(each, axis=0), tf.nest.map_structure(np.asarray, batch)


def log_probs(model_dirs, pairs):
    mean, batch = probabilities(model_dirs, pairs)
    chosen = np.take_along_axis(mean, batch.target_output[..., None], -1)[..., 0]
    return [np.log(row[:n]).sum() for row, n in zip(chosen, batch.target_length, strict=True)]


def test_a_string_gives_a_string():
    assert Translator(MODEL).translate(SOURCES[0]) == GREEDY[0]


def test_n_best_rows_have_the_models_own_log_probabilities(cli, tmp_path):
    (tmp_path / "in").write_text(f"{SOURCES[0]}\n\n{SOURCES[1]}\n")
    flags = ["translate", f"--model_dir={MODEL}", f"--input_file={tmp_path}/in", "--n_best=3"]
    rows = [line.split("\t") for line in cli(*flags, "--beam=4").out.splitlines()]
    assert [number for number, _, _ in rows] == list("1112333")
    assert rows.pop(3) == ["2", "0.0000", ""]
    pairs = [(SOURCES[int(number) // 2], text) for number, _, text in rows]
    scores = [float(score) for _, score, _ in rows]
    assert len(set(pairs)) == 6 and scores[:3] == sorted(scores[:3], reverse=True)
    assert scores == pytest.approx(log_probs([MODEL], pairs), abs=1e-3)
    assert "needs a beam as wide, such as --beam=3" in cli(*flags, status=2).err
    assert "disagree" in cli(*flags, "--beam=4", "--infer_mode=greedy", status=2).err


def test_an_ensemble_predicts_the_mean_of_its_models_probabilities(tmp_path):
    translator = Translator(MODEL, ensemble_with=[OTHER])
    found = [best for (best,) in translator.n_best(SOURCES[:3], 1)]
    pairs = list(zip(SOURCES, (best.text for best in found), strict=False))
    expected = log_probs([MODEL, OTHER], pairs)
    assert [best.score for best in found] == pytest.approx(expected, abs=1e-3)
    assert expected != pytest.approx(log_probs([MODEL], pairs), abs=0.01)
    tokens = sum(len(text.split()) + 1 for _, text in pairs)
    likelihood = translator.likelihood(*zip(*pairs, strict=True))
    assert likelihood["perplexity"] == pytest.approx(math.exp(-sum(expected) / tokens), rel=1e-4)


def test_models_of_other_vocabularies_make_no_ensemble():
    folders = [open_model_folder(path) for path in (MODEL, CASES / "share_vocab")]
    with pytest.raises(InputError, match="cannot be an ensemble"):
        load_ensemble(folders, folders[0].settings)


def test_models_that_split_text_differently_make_no_ensemble():
    folder = open_model_folder(MODEL)
    other = dataclasses.replace(folder, text=dataclasses.replace(folder.text, lowercase=True))
    with pytest.raises(InputError, match="cannot be an ensemble"):
        load_ensemble([folder, other], folder.settings)


@given(st.lists(st.integers(0, 3), max_size=8), st.integers(1, 4))
def test_a_token_is_blocked_if_it_would_repeat_a_run(history, size):
    def runs(tokens):
        return [tokens[start : start + size] for start in range(len(tokens) - size + 1)]

    eos = 3
    rows = tf.constant([history, history[::-1]], tf.int32, [2, len(history)])
    blocked = block_repeats(tf.zeros([2, 4]), rows, size, eos).numpy() < 0
    for tokens, found in zip(rows.numpy().tolist(), blocked.tolist(), strict=True):
        repeats = [[*tokens, token][-size:] in runs(tokens) for token in range(eos)]
        assert found == [*repeats, False]


@pytest.mark.parametrize("beam", [0, 3])
def test_no_translation_repeats_a_blocked_run(beam):
    def has_repeat(text):
        return len(set(text.split())) < len(text.split())

    source = " ".join(SOURCES[0].split()[:2] * 3)
    assert has_repeat(Translator(MODEL, beam=beam).translate(source))
    assert not has_repeat(Translator(MODEL, beam=beam, no_repeat_ngram_size=1).translate(source))


def test_an_unknown_word_is_counted_or_copied_from_where_the_model_attends(cli, tmp_path):
    """The model is made to write <unk> for a word whose source the original's attention gives."""
    shutil.copytree(CASES / "corpus", tmp_path / "corpus")
    folder = shutil.copytree(MODEL, tmp_path / "model")
    number = EXPECTED["alignment"]["dev_line"]
    words = GREEDY[number].split()
    word_id = open_model_folder(folder).sides[1].vocabulary.encode(words)[1]
    tensors = checkpoints.read(folder / "translate.ckpt-500")
    for table in (
        tensors["embeddings/decoder/embedding_decoder"],
        tensors["dynamic_seq2seq/decoder/output_projection/kernel"].T,
    ):
        table[[0, word_id]] = table[[word_id, 0]]
    checkpoints.write(folder / "translate.ckpt-500", tensors)
    (tmp_path / "in").write_text(SOURCES[number])
    flags = ["translate", f"--model_dir={folder}", f"--input_file={tmp_path}/in"]

    printed = cli(*flags)
    assert printed.out.split() == ["<unk>" if word == words[1] else word for word in words]
    assert f"have {words.count(words[1])} unknown word" in printed.err
    attended = np.load(MODEL / "expected.npz")["alignment"].argmax(axis=1)
    copies = [SOURCES[number].split()[place] for place in attended]
    expected = [
        copy if word == words[1] else word for word, copy in zip(words, copies, strict=False)
    ]
    assert cli(*flags, "--replace_unknown").out.split() == expected
    with pytest.raises(InputError, match="needs a model with attention"):
        Translator(CASES / "no_attention", replace_unknown=True)


def test_sentences_are_split_translated_and_joined():
    sentences = [
        f"{source} {mark}".capitalize() for source, mark in zip(SOURCES, "?!?", strict=False)
    ]
    each = Translator(MODEL).translate(sentences)
    found = Translator(MODEL, split_sentences=True).translate(
        [" ".join(sentences), "", sentences[0]]
    )
    assert found == [" ".join(each), "", each[0]]


def test_a_line_far_longer_than_any_in_training_gets_one_warning(cli, tmp_path):
    (tmp_path / "in").write_text(f"{SOURCES[0]}\n")
    flags = ["translate", f"--model_dir={MODEL}", f"--input_file={tmp_path}/in"]
    assert "warning" not in cli(*flags, "--tgt_max_len_infer=1").err
    (tmp_path / "in").write_text(f"{'a ' * 80}\n" * 2)
    assert cli(*flags, "--tgt_max_len_infer=1").err.count("add --split_sentences") == 1


def test_evaluate_gives_the_originals_perplexity_and_bits_a_character():
    files = {"input_file": CASES / "corpus/dev.src", "reference_file": CASES / "corpus/dev.tgt"}
    scores = api.evaluate(model_dir=MODEL, **files, beam=None)
    assert scores.perplexity == pytest.approx(EXPECTED["dev_perplexity"], rel=1e-5)
    tokens = [token for target in TARGETS for token in target.split()]
    known = (CASES / "corpus/vocab.tgt").read_text().split()
    spelt = sum(8 * (len(token.encode()) + 1) for token in tokens if token not in known)
    bits = (len(tokens) + len(TARGETS)) * math.log2(EXPECTED["dev_perplexity"]) + spelt
    assert scores.bits_per_character == pytest.approx(bits / len("\n".join([*TARGETS, ""])))
