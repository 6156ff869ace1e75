"""The path that a GPU takes equals the CPU's. XLA compiles for a CPU too, so none is needed."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from nmt_nas.api import NMT_NAS
from nmt_nas.errors import RunError
from nmt_nas.kernels.padding import pad_batch, padded
from nmt_nas.layers.dropout import Dropout
from nmt_nas.text.batches import BATCH_SPEC, Batch
from nmt_nas.text.vocabulary import Vocabulary
from nmt_nas.training.checkpoints import values_of
from nmt_nas.training.config import DeviceConfig, TrainingConfig
from nmt_nas.training.devices import Devices
from nmt_nas.training.gradients import Loss
from nmt_nas.training.trainer import Trainer
from nmt_nas.translation.sides import Side
from squad import reader
from squad.config import ReaderConfig
from squad.tokens import Column
from tests.gpu_kernels import nodes_of, without_gpu_kernel
from tests.quick_tensorflow import op_by_op

RANDOM = np.random.default_rng(0)
SEED = tf.constant([1, 2], tf.int64)
# Five sentences, so that padding adds a filler.
SOURCE, TARGET = (RANDOM.integers(1, 11, size=(5, length)) for length in (7, 6))
FIELDS = (SOURCE, [2, 7, 1, 4, 4], TARGET[:, :-1], TARGET[:, 1:], [5, 1, 3, 3, 2])
PAIRS = Batch(*(np.asarray(field, np.int32) for field in FIELDS))
CONTEXTS, QUESTIONS = (RANDOM.integers(4, size=(5, length, len(Column))) for length in (7, 3))
CONTEXTS[..., Column.SENTENCE].sort()
FIELDS = (CONTEXTS, [2, 7, 1, 4, 4], QUESTIONS, [3, 1, 2, 2, 3], [[0, 1], [3, 6], *[[0, 0]] * 3])
ASKED = reader.Batch(*(np.asarray(field, np.int32) for field in FIELDS))

TREE = "add_tanh,mul_identity,mul_identity,add_relu,0,1"
BLOCKS = (
    f"conv:4+self:2:mul.conv.relu+rnn/conv+self:2+cross:2:add.tanh+rnn:{TREE.replace(',', '.')}+ffn"
)
MODELS = {
    "luong": {"encoder_type": "bi", "num_layers": 2, "attention": "scaled_luong"},
    "gnmt": {
        **{"encoder_type": "gnmt", "attention_architecture": "gnmt_v2", "num_layers": 2},
        **{"attention": "normed_bahdanau", "unit_type": "gru", "num_sampled_softmax": 4},
    },
    "searched": {
        **{"num_layers": 1, "cell": TREE, "attention_program": "add,tanh,linear"},
        **{"input_feeding": False, "label_smoothing": 0.1},
    },
    "language_model": {"language_model": True, "num_layers": 1, "unit_type": "layer_norm_lstm"},
    "blocks": {"blocks": BLOCKS, "num_sampled_softmax": 3},
    "classic": {
        **{"blocks": "self:2+ffn:swiglu/cross:1", "positions": "sinusoidal", "norm": "layer"},
        **{"biases": True, "qk_norm": False, "share_vocab": False},
    },
}


def build(name, **changes):
    """Gives a model with no weight at zero, its batch, and that batch's spec."""
    if name == "reader":
        sizes = {"num_units": 8, "num_heads": 2, "embedding_convs": 1, "model_convs": 1}
        still = {"dropout": 0.0, "word_dropout": 0.0, "layer_drop": 0.0, "model_blocks": 1}
        extras = {"word_shape": True, "word_match": True, "trainable_words": 2}
        config = ReaderConfig(
            attention_program="mul,conv,relu", **sizes, **still | changes, **extras
        )
        model = reader.Reader(config, np.eye(4, 3))
        data = (ASKED, reader.BATCH_SPEC)
    else:
        settings = NMT_NAS.settings_from({"num_units": 8, "dropout": 0.0}, MODELS[name], changes)
        model = settings.build_model([Side(Vocabulary(map(str, range(11))))] * 2)
        data = (PAIRS, BATCH_SPEC)
    random = np.random.default_rng(1)
    for weight in model.named_weights().values():
        weight.assign(np.float32(weight.numpy() + random.normal(size=weight.shape) / 4))
    return model, *data


def loss_and_gradients(model, batch):
    with tf.GradientTape() as tape:
        loss = model.loss(type(batch)(*map(tf.constant, batch)), SEED)
    grads = tape.gradient(loss.total, model.named_weights(), unconnected_gradients="zero")
    return {**loss._asdict(), **{name: tf.convert_to_tensor(one) for name, one in grads.items()}}


def assert_close(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], 1e-3, 1e-4, err_msg=name)


@pytest.mark.parametrize("name", [*MODELS, "reader"])
def test_padded_equals_packed_in_loss_and_gradients(name, untraced):
    model, batch, spec = build(name)
    with padded():
        found = loss_and_gradients(model, pad_batch(batch, spec, parts=1))
    assert_close(found, loss_and_gradients(model, batch))


def trained(name, devices=None, **recipe):
    devices = devices or Devices()
    with devices.strategy.scope():
        model, batch, spec = build(name)
    config = TrainingConfig(num_train_steps=2, learning_rate=0.05, max_gradient_norm=1.0, **recipe)
    trainer = Trainer(model, config, spec, devices)
    reports = list(trainer.run(lambda _: [batch, batch]))
    figures = [(one.loss, one.grad_norm, one.words, one.sequences) for one in reports]
    return {"figures": figures, **values_of(trainer.named_state())}, trainer


def trained_on_cpu_path(name, **recipe):
    with op_by_op():
        return trained(name, **recipe)[0]


ADAM = {"optimizer": "adam", "adam_epsilon": 1e-3}
RECIPES = {"blocks": {**ADAM, "optimizer": "muon", "weight_decay": 0.1}, "reader": ADAM}


@pytest.fixture
def same_draws(monkeypatch):
    """XLA has a generator of its own, so a sampled softmax would draw other tokens."""
    real = tf.random.stateless_uniform

    def draw(shape, *arguments, **options):
        if list(shape) == [11]:
            return tf.constant(np.random.default_rng(2).uniform(size=11), tf.float32)
        return real(shape, *arguments, **options)

    monkeypatch.setattr(tf.random, "stateless_uniform", draw)


@pytest.mark.parametrize("name", [*MODELS, "reader"])
def test_a_whole_step_compiles_and_equals_the_cpus(name, same_draws):
    recipe = RECIPES.get(name, {})
    found, trainer = trained(name, kernels="xla", **recipe)
    assert_close(found, trained_on_cpu_path(name, **recipe))
    graph = trainer.update.get_concrete_function().graph
    assert not any("MatMul" in op.type or "Apply" in op.type for op in graph.get_operations())
    assert sum("_XlaMustCompile" in op.node_def.attr for op in graph.get_operations()) == 2


def test_compiled_replicas_with_accumulation_equal_one_device():
    devices = Devices.open(DeviceConfig(num_gpus=2))
    found, _ = trained("language_model", devices, kernels="xla", accumulation_steps=2)
    assert_close(found, trained_on_cpu_path("language_model"))


def test_plain_lstm_layers_have_cudnn_for_a_gpu_and_equal_ours():
    found, trainer = trained("luong", kernels="cudnn")
    assert_close(found, trained_on_cpu_path("luong"))
    ops = {node.op for node in nodes_of(trainer.update)}
    assert {"CudnnRNNV3", "CudnnRNNBackpropV3"} <= ops


def test_compiled_dropout_differs_by_use_part_and_step():
    weights = {name: tf.Variable(tf.zeros([2, 64])) for name in ("first", "second")}

    class Masks:
        """Each part's masks are the gradient of that row of the weights which its batch names."""

        def named_weights(self):
            return weights

        def loss(self, batch, seed):
            dropout = Dropout(0.5, seed)
            rows = [tf.gather(weight, batch.source_length) for weight in weights.values()]
            return Loss(tf.reduce_sum([dropout(row) for row in rows]), 1, 1, 1)

    batch = Batch(*(field[:2] for field in PAIRS))._replace(source_length=np.int32([0, 1]))
    recipe = {"kernels": "xla", "accumulation_steps": 2, "max_gradient_norm": 1e9}
    trainer = Trainer(Masks(), TrainingConfig(num_train_steps=2, **recipe), BATCH_SPEC)
    masks = set()
    for _ in trainer.run(lambda _: [batch, batch]):
        for weight in weights.values():
            masks.update(row.tobytes() for row in weight.numpy())
            weight.assign(tf.zeros_like(weight))
    assert len(masks) == 8


def test_an_op_that_xla_lacks_gets_the_cure():
    weight = tf.Variable(1.0)

    class Spelling:
        def named_weights(self):
            return {"weight": weight}

        def loss(self, batch, seed):
            number = tf.strings.to_number(tf.as_string(batch.source))
            return Loss(weight * tf.reduce_sum(number), 1, 1, 1)

    trainer = Trainer(Spelling(), TrainingConfig(kernels="xla"), BATCH_SPEC)
    with pytest.raises(RunError, match="(?s)--kernels=packed.*AsString"):
        next(trainer.run(lambda _: [PAIRS]))


def test_dropout_and_a_scaled_loss_compile(monkeypatch):
    monkeypatch.setattr("nmt_nas.kernels.products.MIN_ROUNDED_WEIGHTS", 0)
    model, batch, spec = build("classic", dropout=0.2, token_dropout=0.1)
    config = TrainingConfig(num_train_steps=1, kernels="xla", precision="float16")
    (report,) = Trainer(model, config, spec).run(lambda _: [batch])
    assert np.isfinite(report.grad_norm)


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="This build lists no GPU kernels")
@pytest.mark.parametrize("name", ["gnmt", "searched", "blocks", "reader"])
def test_each_op_of_a_packed_step_has_a_gpu_kernel_in_each_precision(name, monkeypatch):
    monkeypatch.setattr("nmt_nas.kernels.products.MIN_ROUNDED_WEIGHTS", 0)
    model, _, spec = build(name, dropout=0.1)
    config = TrainingConfig(precision="bfloat16", **RECIPES.get(name, {}))
    nodes = nodes_of(Trainer(model, config, spec).update)
    assert any("MatMul" in node.op and node.attr["T"].type == tf.bfloat16 for node in nodes)
    # The other precisions have the same graph, in another type.
    for dtype in (tf.bfloat16, tf.float16, tf.float32):
        # The messages of TensorFlow's own assertions stay on the host.
        assert without_gpu_kernel(nodes, rounded_to=dtype) <= {"Const dtype=string"}


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="This build lists no GPU kernels")
def test_that_check_sees_a_missing_type():
    @tf.function(input_signature=[tf.TensorSpec([2], tf.bfloat16)], autograph=False)
    def scatter(values):
        return tf.tensor_scatter_nd_update(values, [[0]], values[1:])

    nodes = nodes_of(scatter)
    assert without_gpu_kernel(nodes, tf.bfloat16) == {
        "TensorScatterUpdate T=bfloat16 Tindices=int32"
    }
    assert without_gpu_kernel(nodes, tf.float32) == set()


@given(st.integers(1, 300), st.integers(1, 100), st.integers(1, 4))
def test_padding_keeps_the_batch_and_wastes_a_bounded_share(sentences, length, parts):
    ids = np.ones([sentences, length], np.int32)
    lengths = np.full(sentences, length, np.int32)
    found = pad_batch(Batch(ids, lengths, ids, ids, lengths), BATCH_SPEC, parts)
    rows, columns = found.source.shape
    assert rows % parts == 0 and rows < 1.5 * (sentences + parts)
    assert columns in (16, 32, 64, 128) and columns < max(17, 2 * length)
    assert found.source[:sentences, :length].all() and found.source.sum() == ids.size
    assert found.target_length.tolist() == [length] * sentences + [0] * (rows - sentences)
