import json
import re
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from nmt_nas import keras as ours
from nmt_nas.errors import InputError
from nmt_nas.layers.stack_program import ProgramScorer
from nmt_nas.spaces.stack import Program
from tests.paths import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Addons says that it has ended.
RANDOM = np.random.default_rng(0)
QUERIES, KEYS = (np.float32(RANDOM.normal(size=(3, time, 6))) for time in (4, 5))
LENGTHS = np.int32([5, 2, 3])
IS_REAL = np.arange(5) < LENGTHS[:, None]
PROGRAM = "mul,conv,relu,linear"


@pytest.fixture(scope="module")
def tfa():
    import tensorflow_addons

    return tensorflow_addons


def assert_equal_with_gradients(own, theirs, call):
    call(own)
    call(theirs)
    own.set_weights(theirs.get_weights())
    found = []
    for layer in (own, theirs):
        with tf.GradientTape() as tape:
            outputs = call(layer)
            total = tf.reduce_sum(tf.sin(3 * outputs))
        found.append([outputs, *tape.gradient(total, layer.weights)])
    for one, other in zip(*found, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4)


def test_nascell_equals_addons(tfa):
    cells = (ours.TreeCell(7, "nascell"), tfa.rnn.NASCell(7))
    layers = [tf.keras.layers.RNN(cell, return_sequences=True) for cell in cells]
    assert_equal_with_gradients(*layers, lambda layer: layer(KEYS, mask=tf.constant(IS_REAL)))


def alignments(mechanism):
    mechanism([tf.constant(KEYS), tf.constant(LENGTHS)], setup_memory=True)
    return mechanism([tf.constant(QUERIES[:, 0]), tf.zeros([3, 5])])[0]


@pytest.mark.parametrize("scale", [False, True])
def test_mul_equals_luong(tfa, scale):
    own = ours.StackAttentionMechanism(6, "mul", scale=scale)
    assert_equal_with_gradients(own, tfa.seq2seq.LuongAttention(6, scale=scale), alignments)


def test_mul_equals_multi_head_attention():
    def call(layer):
        return layer(QUERIES, KEYS, attention_mask=IS_REAL[:, None], use_causal_mask=True)

    own = ours.StackMultiHeadAttention(2, 7, "mul", value_dim=3)
    assert_equal_with_gradients(own, tf.keras.layers.MultiHeadAttention(2, 7, 3), call)


def test_a_mechanism_scores_as_the_search_did_and_comes_back_from_its_config(tfa):
    mechanism = ours.StackAttentionMechanism(6, PROGRAM, tf.constant(KEYS), tf.constant(LENGTHS))
    found = alignments(mechanism)
    scorer = ProgramScorer(6, Program.parse(PROGRAM))
    scorer.set_weights(mechanism._score.get_weights())
    scores = scorer(mechanism.keys, LENGTHS, QUERIES[:, :1], np.int32([1, 1, 1]))[:, 0]
    np.testing.assert_allclose(found, tf.nn.softmax(np.where(IS_REAL, scores, -np.inf)), atol=1e-6)

    copy = tf.keras.layers.deserialize(tf.keras.layers.serialize(mechanism))
    assert_equal_with_gradients(copy, mechanism, alignments)


def test_conv_sees_no_masked_key():
    layer = ours.StackMultiHeadAttention(2, 7, PROGRAM)
    layer(KEYS, KEYS)
    (taps,) = (weight for weight in layer.weights if "depthwise" in weight.name)
    assert taps.numpy().tolist() == [[0] * 7, [1] * 7, [0] * 7]
    taps.assign(RANDOM.normal(size=taps.shape))
    whole = layer(KEYS, KEYS, use_causal_mask=True)
    np.testing.assert_allclose(whole[:, 2:3], layer(KEYS[:, 2:3], KEYS[:, :3]), atol=1e-6)
    assert not np.allclose(whole[:, 2:3], layer(KEYS[:, 2:3], KEYS), atol=1e-3)


def test_keras_saves_and_loads_them_under_mixed_precision(tmp_path):
    policy = {"dtype": "mixed_bfloat16"}
    inputs = tf.keras.Input([5, 6])
    states = tf.keras.layers.RNN(ours.TreeCell(4, "lstm"), return_sequences=True)(inputs)
    outputs = ours.StackMultiHeadAttention(2, 3, PROGRAM, **policy)(states, inputs)
    model = tf.keras.Model(inputs, tf.keras.layers.Activation("linear")(outputs))
    model.save(tmp_path / "model.keras")
    loaded = tf.keras.models.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(KEYS), model(KEYS))


def test_a_bad_string_names_its_fault():
    with pytest.raises(InputError, match="softmax"):
        ours.StackMultiHeadAttention(2, 4, "mul,softmax")


def test_the_manuals_examples_learn():
    start, *examples = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/keras.md").read_text(), re.S
    )
    assert len(examples) == 3
    for example in examples:
        names = {}
        tf.keras.utils.set_random_seed(1)
        exec(start + example, names)
        assert names["losses"][-1] < names["losses"][0] / 2


def test_describe_prints_lines_that_run(cli, tfa):
    printed = cli("describe", "--cell=nascell", "--attention_program=mul,linear", "--num_units=8")
    names = {}
    exec("\n".join(json.loads(printed.out)["keras"]), names)
    assert names["cell"].units == 8
    assert names["mechanism"].program == names["attention"].program == "mul,linear"


def test_they_import_no_training_code_and_addons_only_on_demand():
    script = "import sys, nmt_nas.keras; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert not re.search(r"nmt_nas\.(training|search|text|api)|tensorflow_addons", modules)
