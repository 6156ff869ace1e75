import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from nmt_nas.cli.flags import Parser, Presets
from squad.__main__ import COMMANDS
from squad.answerer import Answerer
from squad.config import ReaderConfig, Settings
from squad.questions import Question
from squad.reader import Reader
from squad.spans import best_spans, read_in_windows
from squad.tokens import Tokenizer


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
    groups = [group for command in COMMANDS for group in command.groups]
    found = {
        name: Settings.from_values(
            *Parser(groups, groups, "squad").parse([f"--preset={name}"]).layers
        )
        for name in Presets("squad").names()
    }
    assert found["squad"] == Settings.from_values() and found["squad"].model == ReaderConfig()
    assert found["squad_small"].model.word_match and not found["squad_attention"].model.word_match
