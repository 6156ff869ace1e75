import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax

from nmt_nas.api import NMT_NAS
from nmt_nas.layers.dropout import Dropout
from nmt_nas.models.blocks.config import BlockConfig
from nmt_nas.models.blocks.cost import decoding_cost, step_cost
from nmt_nas.models.blocks.model import BlockModel
from nmt_nas.spaces.tree import Tree
from nmt_nas.text.batches import Batch
from nmt_nas.text.vocabulary import Vocabulary
from nmt_nas.training import checkpoints
from nmt_nas.training.cost import Load
from nmt_nas.translation import beam
from nmt_nas.translation.config import DecodeConfig
from nmt_nas.translation.decoding import decode
from nmt_nas.translation.inference import Inference
from tests import plain, strings
from tests.plain_blocks import PlainBlocks

WIDTH = 12
VOCABULARY = 11
SOURCE, TARGET = (np.random.default_rng(0).integers(VOCABULARY, size=(3, n)) for n in (7, 6))
ARRAYS = (SOURCE, [2, 7, 1], TARGET[:, :-1], TARGET[:, 1:], [5, 1, 3])
BATCH = Batch(*(tf.constant(array, tf.int32) for array in ARRAYS))
SEED = tf.constant([1, 2], tf.int64)
TREE = str(Tree.parse("add_tanh,mul_identity,mul_identity,add_relu,0,1").canonical())
TREE = TREE.replace(",", ".")
ENCODER = [
    *("conv:3", "self:2:mul", "ffn:5:swiglu", "rnn:lstm", "conv:4", "ffn:7:relu2"),
    *("self:3:mul.conv.relu", f"rnn:{TREE}"),
]
DECODER = [
    *("conv:3", "self:3:mul", "cross:2:mul", "ffn:1x:reglu", "rnn:gru", "ffn:5:swish"),
    *("self:2:add.tanh.linear", "cross:1:linear.mul", f"rnn:{TREE}"),
]
MODERN = {"norm": "rms", "norm_position": "before", "positions": "rotary", "qk_norm": True}
CLASSIC = {"norm": "layer", "norm_position": "after", "positions": "sinusoidal", "qk_norm": False}
OTHERS = {**MODERN, "norm_position": "after", "positions": "none", "share_vocab": False}


def build(blocks, **values):
    model = BlockModel(BlockConfig(blocks, WIDTH, **{"dropout": 0.0, **values}), 11, 11)
    random = np.random.default_rng(0)
    for weight in model.named.values():
        weight.assign(weight + random.normal(size=weight.shape) / 4)
    return model


@pytest.mark.parametrize("values", [MODERN, {**CLASSIC, "biases": True}, OTHERS])
def test_every_sublayer_equals_numpy_in_logits_loss_and_gradients(values):
    model = build(f"{'+'.join(ENCODER)}/{'+'.join(DECODER)}", **values)
    weights = checkpoints.values_of(model.named)
    # The first sublayer's gradient has passed through all the others. The rest have their own code.
    checked = ["embedding", "encoder/layer_0/depthwise", "decoder/layer_0/depthwise"]
    checked += [name for name in weights if name.endswith(("score_gain", "gamma"))][::4]

    def rows(weights):
        reference = PlainBlocks(weights, model.config.values(), ENCODER, DECODER)
        for source, source_length, inputs, labels, length in zip(*ARRAYS, strict=True):
            yield reference.logits(source[:source_length], inputs[:length]), labels[:length]

    def smoothed_loss(*arrays):
        found = rows(weights | dict(zip(checked, arrays, strict=True)))
        return -sum((log_softmax(x, 1) * (0.9 * np.eye(11)[y] + 0.1 / 11)).sum() for x, y in found)

    weights = {name: value.astype(np.float64) for name, value in weights.items()}
    for ours, (expected, _) in zip(model(BATCH), rows(weights), strict=True):
        np.testing.assert_allclose(ours[: len(expected)], expected, atol=3e-4)
    with tf.GradientTape() as tape:
        total = model.loss(BATCH, SEED).total
    arrays = [weights[name] for name in checked]
    assert float(total) == pytest.approx(smoothed_loss(*arrays), rel=1e-5)
    gradients = tape.gradient(total, [model.named[name] for name in checked])
    plain.check_gradients(smoothed_loss, arrays, gradients, np.random.default_rng(0))


def dotted(texts):
    return texts.map(lambda text: text.replace(",", "."))


def attention(name, more_ops):
    programs = st.just("mul") | dotted(strings.programs(6, more_ops))
    return st.builds(f"{name}:{{}}:{{}}".format, st.sampled_from([1, 2, 3]), programs)


WORDS = {
    "self": attention("self", ["reduce"]),
    "cross": attention("cross", ["reduce", "conv"]),
    "rnn": (st.sampled_from(["lstm", "gru"]) | dotted(strings.cells())).map("rnn:{}".format),
    "conv": st.integers(1, 8).map("conv:{}".format),
    "ffn": st.sampled_from(["relu", "relu2", "swish", "reglu", "swiglu"]).map("ffn:5:{}".format),
}


@pytest.mark.parametrize("kind", WORDS)
@settings(max_examples=6)
@given(data=st.data(), values=st.sampled_from([MODERN, CLASSIC]))
def test_steps_equal_the_full_pass_which_sees_no_future_padding_or_neighbour(kind, data, values):
    word = data.draw(WORDS[kind])
    in_encoder = data.draw(attention("self", ["conv"])) if kind == "cross" else word
    model = build(f"{in_encoder}/{word}+cross:1", **values)
    is_real = np.arange(5) < np.array(ARRAYS[-1])[:, None]
    whole = model(BATCH).numpy()
    assert np.isfinite(whole).all()

    stepper = model.stepper(*BATCH[:2])
    state = stepper.state
    for step, tokens in enumerate(tf.unstack(BATCH.target_input, axis=1)):
        logits, _, state = stepper.advance(tf.constant(step), tokens, state, stepper.memory)
        rows = is_real[:, step]
        np.testing.assert_allclose(logits.numpy()[rows], whole[rows, step], atol=2e-4)

    changed = model(BATCH._replace(target_input=(BATCH.target_input + [0, 0, 0, 1, 1]) % 11))
    np.testing.assert_allclose(changed[:, :3], whole[:, :3], atol=1e-5)
    assert not np.allclose(changed[0, 3], whole[0, 3], atol=1e-2)

    # The first sentence has a short source and the last a short target. Alone, neither is padded.
    for row in (0, 2):
        source_length, target_length = ARRAYS[1][row], ARRAYS[4][row]
        target = BATCH.target_input[row : row + 1, :target_length]
        source = BATCH.source[row : row + 1, :source_length]
        alone = Batch(
            source, tf.constant([source_length]), target, target, tf.constant([target_length])
        )
        np.testing.assert_allclose(model(alone)[0], whole[row, :target_length], atol=2e-4)


def test_a_beams_caches_follow_their_hypotheses():
    model = build(f"self:2/conv+self:2+rnn+cross:2:add.tanh+rnn:{TREE}")
    config = DecodeConfig("beam_search", beam_width=3)
    limits = [4, 5, 2]
    decoded = decode(model, config, (1, 2), *BATCH[:2], tf.constant(limits), tf.zeros(3, tf.int64))
    for slot in range(3):
        ids = decoded.ids[:, slot].numpy()
        inputs = tf.constant(np.insert(ids[:, :-1], 0, 1, 1))
        lengths = tf.fill([3], ids.shape[1])
        logits = model(BATCH._replace(target_input=inputs, target_length=lengths))
        for row, limit in enumerate(limits):
            length = min(limit, [*ids[row], 2].index(2) + 1)
            forced = log_softmax(logits[row], 1)[range(length), ids[row, :length]].sum()
            assert float(decoded.scores[row, slot]) == pytest.approx(forced, abs=1e-4)


@pytest.mark.parametrize("infer_mode", ["greedy", "sample", "beam_search"])
def test_no_translation_has_the_start_marker(infer_mode, untraced):
    vocabulary = Vocabulary(["<unk>", "<s>", "</s>", *"abcdefgh"])
    decoding = {"infer_mode": infer_mode, "sampling_temperature": 1.0, "tgt_max_len_infer": 3}
    settings = NMT_NAS.settings_from({"blocks": "conv/cross", "num_units": WIDTH}, decoding)
    model = build("conv/cross")
    # With tied embeddings, a long one predicts itself.
    table = model.named["embedding"]
    table[vocabulary.sos_id].assign(20 * table[vocabulary.sos_id])
    first_logits = model(BATCH._replace(target_input=tf.ones_like(BATCH.target_input)))[:, 0]
    assert np.all(np.argmax(first_logits, axis=1) == vocabulary.sos_id)

    translations = Inference(model, [vocabulary] * 2, settings).translate(["abc", "d", "hg"])
    written = {token for tokens in translations for token in tokens}
    assert written and "<s>" not in written


@pytest.mark.parametrize("program", ["mul", "mul.linear", "add.relu.linear"])
def test_qk_norm_keeps_attention_from_saturating_however_large_the_weights(program):
    def largest_weight(qk_norm):
        model = build(f"ffn/cross:1:{program}", qk_norm=qk_norm)
        for name in ("query", "key", "program/linear_0"):
            if (weight := model.named.get(f"decoder/layer_0/{name}/kernel")) is not None:
                weight.assign(1000 * weight)
        # The second sentence has seven keys, and one query.
        return float(tf.reduce_max(model.alignments(BATCH)[1, 0]))

    assert largest_weight(qk_norm=False) > 0.9999
    assert largest_weight(qk_norm=True) < 0.999


def test_a_tree_that_squares_its_state_stays_finite():
    model = build("ffn/cross+rnn:add_identity.add_identity.mul_identity.add_identity.2.0")
    for name, weight in model.named.items():
        if "forward" in name:
            weight.assign(1e3 * weight)
    with tf.GradientTape() as tape:
        total = model.loss(BATCH).total
    gradients = tape.gradient(total, model.trainable_weights)
    assert all(np.isfinite(value).all() for value in [total, *gradients])


@pytest.mark.parametrize("biases", [False, True])
@pytest.mark.parametrize("norm", ["rms", "layer"])
def test_a_sentence_that_loses_every_token_has_an_ordinary_gradient(norm, biases, monkeypatch):
    def drop_the_first_sentence(_, rows, rate):
        return rows * tf.cast(tf.range(len(rows)) >= ARRAYS[1][0], tf.float32)[:, None]

    def gradient_norm():
        with tf.GradientTape() as tape:
            total = model.loss(BATCH, SEED).total
        return float(tf.linalg.global_norm(tape.gradient(total, list(model.named.values()))))

    values = {**MODERN, "norm": norm, "norm_position": "after", "biases": biases, "dropout": 0.0}
    config = BlockConfig("6x:conv+self:2+ffn/conv+self:2+cross+ffn", WIDTH, **values)
    model = BlockModel(config, VOCABULARY, VOCABULARY)
    model.initialize(seed=1)
    usual = gradient_norm()
    monkeypatch.setattr(Dropout, "whole_rows", drop_the_first_sentence)
    assert usual / 10 < gradient_norm() < usual * 10


def test_the_cost_counts_the_weights_that_the_model_has():
    model = build(f"{'+'.join(ENCODER)}/{'+'.join(DECODER)}", share_vocab=False)
    in_matrices = sum(np.prod(w.shape) for w in model.named.values() if w.shape.rank == 2)
    cost = step_cost(model.config, Load(3, 10, 9, 7, 5, VOCABULARY, VOCABULARY))
    # A program's few weights are not counted where its algebra turns them into a vector.
    assert cost.weights == pytest.approx(in_matrices, rel=0.03)


def test_the_decoding_cost_counts_the_weights_that_a_step_reads():
    model = build("conv/conv:5+self:2+cross:2+ffn")
    stepper = model.stepper(*BATCH[:2])
    with tf.GradientTape() as tape:
        stepper.advance(tf.constant(0), BATCH.target_input[:, 0], stepper.state, stepper.memory)
    read = sum(np.prod(one.shape) for one in tape.watched_variables() if one.shape.rank == 2)
    cost = decoding_cost(model.config, Load(1, 7, 5, 7, 5, VOCABULARY, VOCABULARY))
    assert cost.decoder_weights + cost.output_weights == read


@pytest.mark.parametrize("infer_mode", ["greedy", "beam_search"])
def test_a_sentence_alone_is_decoded_as_in_a_batch(infer_mode):
    model = build("conv/conv:4+self:2+cross:2")
    config = DecodeConfig(infer_mode, beam_width=3)
    limits = tf.constant([4, 5, 2])

    def decoded(rows):
        inputs = (tensor[rows] for tensor in (*BATCH[:2], limits, tf.zeros(3, tf.int64)))
        return decode(model, config, (1, 2), *inputs)

    together = decoded(slice(None))
    for row in range(3):
        alone = decoded(slice(row, row + 1))
        np.testing.assert_array_equal(alone.ids[0], together.ids[row, :, : alone.ids.shape[2]])
        np.testing.assert_allclose(alone.scores[0], together.scores[row], atol=1e-4)


def test_greedy_decoding_without_scores_gives_the_same_ids_and_takes_no_softmax(monkeypatch):
    model = build("conv/conv+cross:2")
    inputs = (model, DecodeConfig(), (1, 2), *BATCH[:2], tf.fill([3], 4), tf.zeros(3, tf.int64))
    scored = decode(*inputs)
    assert np.all(scored.scores < 0)

    monkeypatch.delattr(beam, "_log_normalizer")
    np.testing.assert_array_equal(decode(*inputs, with_scores=False).ids, scored.ids)
