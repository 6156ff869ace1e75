import numpy as np
import tensorflow as tf
from hypothesis import example, given, settings

from nmt_nas.layers.attention import LuongScorer
from nmt_nas.layers.stack_program import ProgramScorer
from nmt_nas.spaces.stack import Program
from tests.plain import check_gradients, program_scores
from tests.strings import programs


def keys_and_queries(random):
    return [tf.constant(random.normal(size=(2, n, 7)) / 2, tf.float32) for n in (5, 3)]


@settings(max_examples=200)
@given(programs())
@example("mul,linear,tanh,relu,sigmoid")
@example("linear,mul,linear,linear")
@example("linear,add,linear,linear,tanh,linear")
@example("copy1,linear,tanh,mul,copy4,linear,sum")
def test_equals_numpy_in_values_and_gradients(text):
    random = np.random.default_rng(0)
    scorer = ProgramScorer(7, Program.parse(text))
    weights = [scorer.named[name] for name in scorer.matrix_names.values()]
    for weight in weights:
        weight.assign(random.normal(size=weight.shape) / 3)
    sources, mix = [*keys_and_queries(random), *weights], random.normal(size=(2, 3, 5))
    with tf.GradientTape() as tape:
        tape.watch(sources)
        scores = scorer(*sources[:2])
        total = tf.reduce_sum(scores * mix)

    def plain(keys, queries, *matrices):
        return program_scores(
            text, keys, queries, dict(zip(scorer.matrix_names, matrices, strict=True))
        )

    arrays = [source.numpy() for source in sources]
    np.testing.assert_allclose(scores, plain(*arrays), rtol=1e-4, atol=1e-5, equal_nan=False)
    gradients = tape.gradient(total, sources, unconnected_gradients="zero")
    check_gradients(lambda *arrays: (plain(*arrays) * mix).sum(), arrays, gradients, random)


def test_mul_is_luong_in_values_and_in_arithmetic():
    inputs = keys_and_queries(np.random.default_rng(0))
    scorers = [ProgramScorer(7, Program.parse("mul")), LuongScorer(scaled=False)]
    np.testing.assert_array_equal(scorers[0](*inputs), scorers[1](*inputs))
    graph = tf.function(scorers[0], autograph=False).get_concrete_function(*inputs).graph
    arithmetic = [op.type for op in graph.get_operations() if "Mul" in op.type or op.type == "Sum"]
    assert arithmetic == ["BatchMatMulV2"]


def test_what_depends_on_the_keys_alone_is_not_in_the_step():
    keys, queries = keys_and_queries(np.random.default_rng(0))
    scorer = ProgramScorer(7, Program.parse("copy1,linear,tanh,add,sigmoid"))
    prepared = scorer.prepare(keys)
    step = tf.function(lambda: scorer.score(*prepared, queries), autograph=False)
    types = {op.type for op in step.get_concrete_function().graph.get_operations()}
    assert "Sigmoid" in types
    assert not types & {"Tanh", "MatMul"}
