from unittest import mock

import numpy as np
import tensorflow as tf
from hypothesis import example, given, settings

from nmt_nas.kernels import chunks
from nmt_nas.layers.attention import LuongScorer
from nmt_nas.layers.stack_program import ProgramScorer
from nmt_nas.spaces.stack import Program
from nmt_nas.training.initializers import initialize
from tests.plain import check_gradients, program_scores
from tests.strings import programs

KEY_LENGTHS, QUERY_LENGTHS = [5, 2, 4], [1, 3, 2]


def keys_and_queries(random):
    keys, queries = (tf.constant(random.normal(size=(3, n, 7)) / 2, tf.float32) for n in (5, 3))
    return keys, tf.constant(KEY_LENGTHS), queries, tf.constant(QUERY_LENGTHS)


@settings(max_examples=120)
@given(programs(more_ops=["conv", "reduce"]))
@example("mul,linear,tanh,relu,sigmoid")
@example("linear,mul,linear,linear")
@example("linear,add,linear,linear,tanh,linear")
@example("copy1,linear,tanh,mul,copy4,linear,sum")
@example("mul,conv,relu")
@example("mul,conv,conv")
@example("mul,reduce,linear,tanh,reduce,sigmoid,end,linear")
@example("reduce,add")
@example("reduce,mul,linear")
@example("reduce,copy2,reduce,mul,copy1,add")
@example("reduce,conv,mul")
@example("conv,add,conv,tanh")
def test_equals_numpy_on_each_sentence_alone_in_values_and_gradients(text):
    random = np.random.default_rng(0)
    scorer = ProgramScorer(7, Program.parse(text))
    weights = [scorer.named[name] for name in scorer.weight_names.values()]
    for weight in weights:
        weight.assign(random.normal(size=weight.shape) / 3)
    inputs = keys_and_queries(random)
    is_real = tf.sequence_mask(QUERY_LENGTHS)[..., None] & tf.sequence_mask(KEY_LENGTHS)[:, None]
    sources, mix = [*inputs[::2], *weights], random.normal(size=(3, 3, 5))
    # Two chunks, of two sentences and of one.
    with mock.patch.object(chunks, "CHUNK_VALUES", 2 * 3 * 5 * 7), tf.GradientTape() as tape:
        tape.watch(sources)
        scores = tf.where(is_real, scorer(*inputs), 0)
        total = tf.reduce_sum(scores * mix)

    def plain(keys, queries, *arrays):
        by_op = {"linear": {}, "depthwise": {}}
        for (op, position), array in zip(scorer.weight_names, arrays, strict=True):
            by_op[op][position] = array
        result = np.zeros((3, 3, 5))
        for row, (k, q) in enumerate(zip(KEY_LENGTHS, QUERY_LENGTHS, strict=True)):
            alone = keys[None, row, :k], queries[None, row, :q]
            result[row, :q, :k] = program_scores(text, *alone, *by_op.values())
        return result

    arrays = [source.numpy() for source in sources]
    np.testing.assert_allclose(scores, plain(*arrays), rtol=1e-4, atol=1e-5, equal_nan=False)
    gradients = tape.gradient(total, sources, unconnected_gradients="zero")
    check_gradients(lambda *arrays: (plain(*arrays) * mix).sum(), arrays, gradients, random)


def test_conv_starts_out_as_linear():
    inputs = keys_and_queries(np.random.default_rng(0))
    scores = []
    for text in ("mul,conv,relu", "mul,linear,relu"):
        scorer = ProgramScorer(7, Program.parse(text))
        initialize(scorer.random_weights(), seed=1)
        scores.append(scorer(*inputs) * tf.sequence_mask(KEY_LENGTHS, dtype=tf.float32)[:, None])
    assert np.std(scores[0]) > 0.1
    np.testing.assert_allclose(*scores, atol=1e-6)


def test_mul_is_luong_in_values_and_in_arithmetic():
    inputs = keys_and_queries(np.random.default_rng(0))
    scorers = [ProgramScorer(7, Program.parse("mul")), LuongScorer(scaled=False)]
    np.testing.assert_array_equal(scorers[0](*inputs), scorers[1](*inputs))
    graph = tf.function(scorers[0], autograph=False).get_concrete_function(*inputs).graph
    arithmetic = [op.type for op in graph.get_operations() if "Mul" in op.type or op.type == "Sum"]
    assert arithmetic == ["BatchMatMulV2"]


def test_what_depends_on_the_keys_alone_is_not_in_the_step():
    keys, lengths, queries, _ = keys_and_queries(np.random.default_rng(0))
    scorer = ProgramScorer(7, Program.parse("copy1,linear,tanh,add,sigmoid"))
    prepared = scorer.prepare(scorer.read_all(), keys, lengths)
    step = tf.function(lambda: scorer.score(*prepared, queries), autograph=False)
    types = {op.type for op in step.get_concrete_function().graph.get_operations()}
    assert "Sigmoid" in types
    assert not types & {"Tanh", "MatMul"}
