import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

from nmt_nas.cli.presets import Presets
from squad import features
from squad.answerer import Answerer
from squad.binary import SQUAD_NAS
from squad.config import ReaderConfig, Settings
from squad.questions import Question
from squad.reader import Batch, Reader, Text
from squad.spans import best_spans, read_in_windows
from squad.tokens import Column, Tokenizer
from tests import plain


@settings(max_examples=40)
@given(st.integers(1, 12), st.integers(1, 14), st.integers(0, 99))
def test_span_decoding_equals_brute_force(length, most, seed):
    logits = np.random.default_rng(seed).normal(size=(2, 3, length)).astype("float32") * 3
    found = best_spans(*map(tf.constant, logits), most)
    for row, (starts, ends) in enumerate(zip(*softmax(logits, axis=2), strict=True)):
        spans = itertools.combinations_with_replacement(range(length), 2)
        product, *span = max((starts[i] * ends[j], i, j) for i, j in spans if j - i < most)
        assert [int(found[0][row]), int(found[1][row])] == span
        assert float(found[2][row]) == pytest.approx(product, rel=1e-4)


@settings(max_examples=40)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=3), st.integers(4, 13))
def test_every_token_is_read_in_a_window_with_text_on_both_sides(lengths, size):
    def logits_of(windows, window_lengths, owners):
        assert windows.shape[1] <= size and all(windows[:, 0, 0] // 100 == owners)
        before = tf.broadcast_to(tf.range(windows.shape[1]), windows.shape[:2])
        after = window_lengths[:, None] - 1 - before
        return [tf.cast(values, tf.float32) for values in (windows[..., 0], before, after)]

    tokens = 100 * np.arange(len(lengths))[:, None] + np.arange(max(lengths) + 2)
    found = read_in_windows(
        logits_of, tf.constant(tokens[..., None], tf.int32), tf.constant(lengths), size
    )
    for row, length in enumerate(lengths):
        own, before, after = (values[row].numpy() for values in found)
        positions, margin = np.arange(length), size // 4
        assert own[:length].tolist() == tokens[row, :length].tolist() and own[length:].max() < -1e8
        assert all(before[:length] >= np.minimum(positions, margin))
        assert all(after[:length] >= np.minimum(positions[::-1], margin))


def plain_encoder(weights, name, x):
    """One block of QANet's encoder, with one convolution and two heads, on one text."""

    def convolution(name, x):
        kernel = weights[f"{name}/depthwise"]
        padded = np.pad(x, [(len(kernel) // 2,) * 2, (0, 0)])
        mixed = sum(padded[tap : tap + len(x)] * kernel[tap] for tap in range(len(kernel)))
        return np.maximum(plain.dense(weights, f"{name}/pointwise", mixed), 0)

    layers = [
        convolution,
        lambda name, x: plain.multi_head_attention(weights, name, 2, x, x)[0],
        lambda name, x: plain.feed_forward(weights, name, x),
    ]
    x = x + plain.sinusoids(*x.shape)
    for index, layer in enumerate(layers):
        x = x + layer(f"{name}/layer_{index}", plain.layer_norm(weights, f"{name}/norm_{index}", x))
    return x


def plain_reader(weights, context_vectors, question_vectors):
    """Computes one example's alignments, start logits and end logits."""

    def encode(vectors):
        x = plain_encoder(weights, "embedding_encoder", plain.dense(weights, "embedding", vectors))
        return plain.layer_norm(weights, "encoded_norm", x)

    c = encode(context_vectors)
    q = encode(question_vectors)
    alignments = softmax(c @ q.T / np.sqrt(c.shape[1]), axis=1)
    a = alignments @ q
    joined = plain.dense(weights, "join", np.hstack([c, a, c * a]))
    m0 = plain_encoder(weights, "model_encoder", joined)
    m1 = plain_encoder(weights, "model_encoder", m0)
    m2 = plain_encoder(weights, "model_encoder", m1)
    start_logits = np.hstack([m0, m1]) @ weights["start"][:, 0]
    end_logits = np.hstack([m0, m2]) @ weights["end"][:, 0]
    return alignments, start_logits, end_logits


def test_alignments_and_loss_equal_numpy_on_each_example_alone():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(11, 5))
    config = ReaderConfig(
        num_units=8, num_heads=2, model_blocks=1, embedding_convs=1, model_convs=1
    )
    reader = Reader(config, vectors)
    for weight in reader.named.values():
        weight.assign(weight + random.normal(size=weight.shape) / 3)
    weights = {name: weight.numpy() for name, weight in reader.named.items()}
    contexts = random.integers(11, size=(3, 7, len(Column)))
    questions = random.integers(11, size=(3, 4, len(Column)))
    arrays = (contexts, [7, 3, 5], questions, [2, 4, 1], [[1, 6], [0, 2], [3, 3]])
    batch = Batch(*(tf.constant(array, tf.int32) for array in arrays))

    found = reader.alignments(Text(*batch[:2]), Text(*batch[2:4]))
    table = vectors / vectors.std()
    total = 0
    for row, example in enumerate(zip(*arrays, strict=True)):
        context, context_length, question, question_length, (first, last) = example
        alignments, start_logits, end_logits = plain_reader(
            weights,
            table[context[:context_length, Column.ID]],
            table[question[:question_length, Column.ID]],
        )
        own = found[row, :context_length, :question_length]
        np.testing.assert_allclose(own, alignments, atol=1e-5)
        total -= log_softmax(start_logits)[first] + log_softmax(end_logits)[last]
    assert list(map(float, reader.loss(batch))) == pytest.approx([total, 3, 6, 22], rel=1e-4)


def test_match_features_equal_their_definitions():
    random = np.random.default_rng(0)
    text = random.integers(12, size=(25, len(Column)))
    other = text[[3, 4, 20, 9, 15]]
    other[-1, Column.WORD] = 99  # Only its stem matches.
    text[:, Column.ID] = random.integers(30, 20_000, size=25)
    text[:, Column.SENTENCE] = 2 + np.arange(25) // 9
    other[:, Column.ID] = [30, 500, 20_000, 70, 4000]
    tensors = [tf.constant(tokens[None], tf.int32) for tokens in (text, other)]
    found = features.matches(tensors[0], tf.ones([1, 25]), tensors[1], tf.ones([1, 5]))[0].numpy()

    def rarity(tokens):
        return np.log(tokens[..., Column.ID] / 30) / np.log(20_000 / 30)

    same_stem = text[:, None, Column.STEM] == other[:, Column.STEM]
    worth = (0.1 + rarity(other)) / np.sqrt(same_stem.sum(0))

    def share(positions):
        return worth[same_stem[positions].any(0)].sum() / worth.sum()

    sentences = [share(text[:, Column.SENTENCE] == number) for number in text[:, Column.SENTENCE]]
    pairs = [i for i in range(24) if (same_stem[i, :-1] & same_stem[i + 1, 1:]).any()]
    for i, token in enumerate(text):
        expected = [
            token[Column.WORD] in other[:, Column.WORD],
            same_stem[i].any(),
            same_stem[i].any() * rarity(token),
            4 * share([i]),
            i in pairs or i - 1 in pairs,
            2 * sentences[i],
            sentences[i] / (max(sentences) + 1e-3),
            3 * (max(sentences) - sentences[i]),
        ]
        for reach in (3, 10):
            expected.append(3 * share(slice(max(i - reach, 0), i)))
            expected.append(3 * share(slice(i + 1, i + 1 + reach)))
        np.testing.assert_allclose(found[i], expected, atol=1e-5)


@pytest.mark.parametrize("program", ["mul", "mul,conv,relu", "conv,add,tanh,conv"])
def test_padding_and_neighbours_never_change_an_answer(program, untraced):
    values = {"attention_program": program, "num_units": 6, "num_heads": 2, "model_blocks": 1}
    values |= {"embedding_convs": 1, "model_convs": 1, "word_shape": True, "word_match": True}
    values |= {"trainable_words": 1, "max_context_tokens": 20}
    chosen, random = Settings.from_values(values), np.random.default_rng(0)
    reader = Reader(chosen.model, random.normal(size=(3, 5)))
    for weight in reader.named.values():
        weight.assign(weight + random.normal(size=weight.shape) / 3)
    questions = [
        Question("full", "a b c d e f g h", "a b. C d e f g"),  # No padding when it is alone.
        Question("long", "é " * 11, "Été à b. " * 12),
        Question("short", "", "c"),
        Question("blank", "a", " "),
    ]
    answerer = Answerer(reader, Tokenizer(["a", "b", "c"]), chosen)
    together = answerer.predict(questions)
    for question in questions:
        answer, start, end, score = answerer.answer(question.text, question.context)
        assert together[question.id] == (answer, start, end, pytest.approx(score, rel=1e-3))
        assert answer == question.context[start:end]
        assert bool(answer) == (score > 0) == (question.id != "blank")


def test_the_squad_preset_is_the_default_and_the_others_resolve():
    found = {
        name: Settings.from_values(*SQUAD_NAS.read("search", {"preset": name}).layers)
        for name in Presets("squad").names()
    }
    assert found["squad"] == Settings.from_values() and found["squad"].model == ReaderConfig()
    assert found["squad_small"].model.word_match and not found["squad_attention"].model.word_match
