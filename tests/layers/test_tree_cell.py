import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings

from nmt_nas.layers.cells import LSTMCell
from nmt_nas.layers.tree_cell import TreeCell
from nmt_nas.spaces.tree import Tree
from tests.plain import check_gradients, tree_step
from tests.strings import cells


def randomized(layer, random):
    layer.set_weights([random.normal(size=w.shape) / 3 for w in layer.get_weights()])
    return layer


@settings(max_examples=60)
@given(cells())
def test_equals_numpy_in_values_and_gradients(text):
    random, tree = np.random.default_rng(0), Tree.parse(text)
    cell = randomized(TreeCell(5, 7, tree), random)
    x, c, h = (tf.constant(random.normal(size=(3, width)), tf.float32) for width in (5, 7, 7))
    mix = random.normal(size=(2, 3, 7))
    sources = [x, c, h, *cell.weights]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        state = tf.stack(cell(x, [c, h])[1])
        total = tf.reduce_sum(state * mix)

    def plain(x, c, h, *kernels):
        blocks = (np.split(kernel, tree.num_leaves, axis=1) for kernel in kernels)
        return np.array(tree_step(text, x, c, h, *blocks))

    arrays = [source.numpy() for source in sources]
    np.testing.assert_allclose(state, plain(*arrays), rtol=1e-4, atol=1e-5)
    gradients = tape.gradient(total, sources, unconnected_gradients="zero")
    check_gradients(lambda *arrays: (plain(*arrays) * mix).sum(), arrays, gradients, random)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_nascell_equals_addons():
    import tensorflow_addons as tfa

    random = np.random.default_rng(1)
    inputs = tf.constant(random.normal(size=(3, 4, 5)), tf.float32)
    ours, theirs = randomized(TreeCell(5, 7, Tree.parse("nascell")), random), tfa.rnn.NASCell(7)
    layers = [tf.keras.layers.RNN(cell, return_state=True) for cell in (ours, theirs)]
    layers[1].build(inputs.shape)
    theirs.kernel.assign(ours.named["kernel"])
    theirs.recurrent_kernel.assign(ours.named["recurrent_kernel"])
    np.testing.assert_allclose(layers[0](inputs), layers[1](inputs), atol=1e-6)


def test_the_lstm_tree_is_an_lstm_without_biases():
    random = np.random.default_rng(2)
    tree, lstm = randomized(TreeCell(5, 7, Tree.parse("lstm")), random), LSTMCell(5, 7, 0.0)
    leaves = np.split(np.concatenate(tree.get_weights()), 8, axis=1)
    # Leaves 0 and 1 are i and j; 2 and 3 add up to f; 4 to 7 make o.
    x, c, h = (tf.constant(random.normal(size=(3, width)), tf.float32) for width in (5, 7, 7))
    gates = [leaves[0], leaves[1], leaves[2] + leaves[3], sum(leaves[4:])]
    lstm.named["kernel"].assign(np.concatenate(gates, axis=1))
    np.testing.assert_allclose(tree(x, [c, h])[1], lstm(x, [c, h])[1], atol=1e-6)
