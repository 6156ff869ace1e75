"""Searched layers inside every encoder and attention architecture, on the fast path."""

import functools
import itertools

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax

from nmt_nas.kernels.nests import tensors_of, with_tensors
from nmt_nas.layers.dropout import Dropout
from nmt_nas.models.gnmt import encoder, teacher_forcing
from nmt_nas.models.gnmt.config import ModelConfig
from nmt_nas.models.gnmt.model import Lexicon, Seq2Seq
from nmt_nas.text.batches import BATCH_SPEC, Batch
from nmt_nas.translation.config import DecodeConfig
from nmt_nas.translation.decoding import decode

LAYOUTS = itertools.product(("uni", "bi", "gnmt"), ("standard", "gnmt", "gnmt_v2"))
PROGRAMS = [
    "mul,linear,relu,sigmoid",
    "linear,mul,linear",
    "linear,add,linear,tanh,linear",
    "tanh",
    "copy1,linear,tanh,mul,copy4,copy6,add,sigmoid,sum",
    "linear,add",
    "copy1,tanh,linear",
    "mul,copy0,tanh,mul",
    "mul",
]
CELLS = [
    "nascell",
    "add_tanh,mul_relu,mul_sigmoid,add_relu,1,0",
    "add_tanh,add_identity,add_identity,mul_identity,2,2",
]
CONFIGS = [
    ModelConfig(
        num_units=5,
        encoder_type=encoder_type,
        attention_architecture=architecture,
        attention_program=PROGRAMS[index],
        cell=CELLS[(index + index // 3) % 3],
        residual=index % 2 == 0,
        input_feeding=index % 4 != 1,
        bridge="backward" if index in (3, 7) else "layers",
        init_weight=0.5,
        score_deviation_limit=0.5 if index in (1, 2, 3) else 0.0,
    )
    for index, (encoder_type, architecture) in enumerate(LAYOUTS)
]


def build(config):
    model = Seq2Seq(config, Lexicon(11), Lexicon(13))
    model.initialize(seed=0)
    return model


@pytest.fixture(
    scope="module", params=CONFIGS, ids=lambda c: f"{c.encoder_type}-{c.attention_architecture}"
)
def model(request):
    return build(request.param)


@pytest.fixture
def batch():
    """Padding holds arbitrary ids, and the two sides rank the sentences differently."""
    random = np.random.default_rng(0)
    source, target = random.integers(11, size=(3, 7)), random.integers(13, size=(3, 5))
    arrays = (source, [2, 6, 1], target[:, :-1], target[:, 1:], [4, 1, 3])
    return Batch(*(tf.constant(array, tf.int32) for array in arrays))


def plain_scan(step, packing, *, inputs, state, weights, context=(), num_outputs):
    """The same recurrence as a Python loop, which TensorFlow differentiates itself."""
    outputs, start = [], 0
    for count in packing.batch_sizes.numpy():
        step_inputs = with_tensors(inputs, [t[start : start + count] for t in tensors_of(inputs)])
        active = with_tensors((state, context), [t[:count] for t in tensors_of((state, context))])
        output, state = step(step_inputs, active[0], weights, active[1])
        outputs.append(output)
        start += count
    return [tf.concat(steps, 0) for steps in zip(*outputs, strict=True)]


def loss_and_gradients(model, batch):
    with tf.GradientTape() as tape:
        total = model.loss(batch, seed=tf.constant([1, 2], tf.int64)).total
    gradients = tape.gradient(total, model.trainable_weights, unconnected_gradients="zero")
    return [total, *map(tf.convert_to_tensor, gradients)]


def test_backward_loop_equals_automatic_differentiation(model, batch, monkeypatch):
    run = functools.partial(loss_and_gradients, model)
    # Tracing is slow, so one encoder stands for all as a graph.
    fast = (tf.function(run, autograph=False) if model.config.encoder_type == "bi" else run)(batch)
    for module in (encoder, teacher_forcing):
        monkeypatch.setattr(module, "scan", plain_scan)
    plain = loss_and_gradients(model, batch)
    assert float(plain[0]) != pytest.approx(float(model.loss(batch).total)), "dropout is on"
    for ours, expected in zip(fast, plain, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-6, equal_nan=False)


@pytest.mark.parametrize(
    ("unit_type", "attention"), [("gru", "scaled_luong"), ("layer_norm_lstm", "normed_bahdanau")]
)
def test_stock_layers_can_be_traced_for_batches_of_any_shape(unit_type, attention):
    model = build(ModelConfig(num_units=5, num_layers=1, unit_type=unit_type, attention=attention))
    run = tf.function(functools.partial(loss_and_gradients, model), autograph=False)
    _, *gradients = run.get_concrete_function(BATCH_SPEC).structured_outputs
    for gradient, weight in zip(gradients, model.trainable_weights, strict=True):
        assert gradient.shape.is_compatible_with(weight.shape)


def test_dropout_reaches_the_input_of_every_layer(batch, monkeypatch):
    """With every mask dropping its first column, the weights that read it have no gradient."""

    def drop_first_column(self, rate, rows, width):
        return (tf.pad(tf.ones([rows, width - 1]), [[0, 0], [1, 0]]),)

    monkeypatch.setattr(Dropout, "_draw_mask", drop_first_column)
    model = build(ModelConfig(num_units=5, attention="luong", init_weight=0.5))
    kernels = [c.named["kernel"] for c in [*model.encoder.one_way.cells, *model.decoder.cells]]
    with tf.GradientTape() as tape:
        total = model.loss(batch, seed=tf.constant([1, 2], tf.int64)).total
    gradients = tape.gradient(total, kernels)
    unread = [np.flatnonzero(~np.any(gradient, axis=1)).tolist() for gradient in gradients]
    # The decoder's first layer reads an embedding of 5 units, and then the attention vector.
    assert unread == [[0], [0], [0, 5], [0]]


def alone(batch, row):
    source, target = int(batch.source_length[row]), int(batch.target_length[row])
    widths = (source, None, target, target, None)
    return Batch(
        *(
            t[row : row + 1, :w] if w else t[row : row + 1]
            for t, w in zip(batch, widths, strict=True)
        )
    )


def test_padding_and_neighbours_never_change_logits(model, batch):
    together = model(batch)
    for row in range(3):
        logits = model(alone(batch, row))[0]
        np.testing.assert_allclose(together[row, : len(logits)], logits, atol=1e-6, equal_nan=False)


def run_decode(model, config, batch, seeds, limit=5, best_only=False):
    limits = tf.fill(batch.source_length.shape, limit)
    return decode(
        model,
        config,
        (1, 2),
        batch.source,
        batch.source_length,
        limits,
        tf.constant(seeds, tf.int64),
        best_only,
    )


def test_beam_scores_are_teacher_forced_log_probabilities(model, batch):
    decoded = run_decode(model, DecodeConfig("beam_search", beam_width=2), batch, [0, 0, 0])
    hypotheses = decoded.ids.numpy().reshape(6, -1)
    lengths = [min([*ids, 2].index(2) + 1, len(ids)) for ids in hypotheses]
    sources = [tf.repeat(field, 2, axis=0) for field in batch[:2]]
    targets = map(tf.constant, (np.insert(hypotheses[:, :-1], 0, 1, axis=1), hypotheses, lengths))
    log_probabilities = log_softmax(model(Batch(*sources, *targets)), axis=2)
    for index, (ids, length) in enumerate(zip(hypotheses, lengths, strict=True)):
        forced = log_probabilities[index, range(length), ids[:length]].sum()
        assert decoded.scores.numpy().flat[index] == pytest.approx(forced, abs=1e-4)


@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_stopping_at_the_best_hypothesis_saves_steps_and_changes_nothing(batch, penalty):
    model = build(ModelConfig(num_units=5, attention="luong", init_weight=2.0))
    kernel = model.output_projection.kernel
    kernel[:, 2].assign(kernel[:, 2] * 3)  # So that some hypotheses end.
    config = DecodeConfig("beam_search", beam_width=8, length_penalty_weight=penalty)
    for row in range(3):
        whole, early = (
            run_decode(model, config, alone(batch, row), [0], 12, b) for b in (False, True)
        )
        steps = early.ids.shape[2]
        np.testing.assert_array_equal(early.ids[0, 0], whole.ids[0, 0, :steps])
        assert set(whole.ids[0, 0, steps:].numpy()) <= {2}
        assert float(early.scores[0, 0]) == pytest.approx(float(whole.scores[0, 0]))
        if steps < whole.ids.shape[2]:
            return
    pytest.fail("No sentence stopped early.")


def test_attention_after_the_loop_equals_attention_inside_it(batch):
    values = {"num_units": 5, "attention_program": "mul,linear,tanh", "input_feeding": False}
    model = build(ModelConfig(**values, init_weight=0.5, dropout=0.0))

    def stepwise():
        stepper, total = model.stepper(batch.source, batch.source_length), 0
        state = stepper.state
        for step, labels in enumerate(tf.unstack(batch.target_output, axis=1)):
            logits, _, state = stepper.advance(
                step, batch.target_input[:, step], state, stepper.memory
            )
            entropies = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
            total += tf.reduce_sum(tf.where(step < batch.target_length, entropies, 0))
        return total

    with tf.GradientTape() as tape:
        total = stepwise()
    plain = [total, *map(tf.convert_to_tensor, tape.gradient(total, model.trainable_weights))]
    for ours, expected in zip(loss_and_gradients(model, batch), plain, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-6)


def test_sampling_follows_the_tempered_softmax_whatever_the_batch(batch):
    model = build(ModelConfig(num_units=5, attention="luong", init_weight=1.0))
    config, one = DecodeConfig("sample", sampling_temperature=0.2), alone(batch, 1)
    many = Batch(*(tf.repeat(t, 2000, axis=0) for t in one))

    # The noise is drawn in a loop over the sentences, which is quicker as a graph.
    @tf.function(input_signature=[BATCH_SPEC, BATCH_SPEC.source_length], autograph=False)
    def draw(batch, limits):
        seeds = tf.range(2000, dtype=tf.int64)
        return decode(model, config, (1, 2), batch.source, batch.source_length, limits, seeds).ids

    drawn = draw(many, tf.ones(2000, tf.int32)).numpy().ravel()
    expected = tf.nn.softmax(model(one._replace(target_input=tf.constant([[1]])))[0, 0] / 0.2)
    np.testing.assert_allclose(np.bincount(drawn, minlength=13) / 2000, expected, atol=0.03)

    by_itself = run_decode(model, config, one, [8]).ids[0, 0]
    together = run_decode(model, config, batch, [7, 8, 9]).ids[1, 0]
    np.testing.assert_array_equal(together[: len(by_itself)], by_itself)


def test_mul_is_luong_through_the_whole_model(batch):
    stock, searched = (
        build(ModelConfig(**c)) for c in ({"attention": "luong"}, {"attention_program": "mul"})
    )
    np.testing.assert_array_equal(stock(batch), searched(batch))


def test_backward_bridge_passes_the_state_after_the_first_token(batch):
    model = build(
        ModelConfig(
            encoder_type="bi",
            num_decoder_layers=3,
            bridge="backward",
            attention="luong",
            attention_architecture="gnmt",
        )
    )
    start = model.start(batch.source, batch.source_length)
    backward_output = start.memory.values.value[:, 0, model.config.num_units :]
    assert len(start.state.cells) == 3
    for _, h in start.state.cells:
        np.testing.assert_array_equal(h, backward_output)


def test_without_input_feeding_the_cells_never_see_the_attention(batch):
    for input_feeding in (False, True):
        config = ModelConfig(
            attention="luong",
            input_feeding=input_feeding,
            output_attention=False,
            pass_hidden_state=False,
        )
        model, other = build(config), batch._replace(source=(batch.source + 1) % 11)
        assert np.array_equal(model(batch), model(other)) != input_feeding


@pytest.mark.parametrize("input_feeding", [True, False])
def test_a_limit_on_the_scores_deviation_stops_saturation(batch, input_feeding):
    def log_weights(limit):
        values = {"attention_program": "mul,linear", "input_feeding": input_feeding}
        model = build(
            ModelConfig(num_units=5, init_weight=1, score_deviation_limit=limit, **values)
        )
        (kernel,) = model.decoder.scorer.named.values()
        kernel.assign(1e5 * kernel)
        # The second sentence has six keys, and one query.
        return np.log(model.alignments(batch)[1, 0].numpy() + 1e-30)

    assert log_weights(limit=0.0).max() > -1e-6
    assert log_weights(limit=2.0).std() == pytest.approx(2, rel=1e-3)
