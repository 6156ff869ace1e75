import numpy as np
import tensorflow as tf

from nmt_nas.layers.masks import padding_mask
from nmt_nas.layers.sublayers import LayerNorm, MultiHeadAttention

RANDOM = np.random.default_rng(0)


def assert_same(ours, theirs, our_sources, their_sources):
    mix, results = None, []
    for function, sources in ((ours, our_sources), (theirs, their_sources)):
        with tf.GradientTape() as tape:
            output = function()
        mix = RANDOM.normal(size=np.prod(output.shape)).astype("float32") if mix is None else mix
        results.append([output, *tape.gradient(output, sources, tf.reshape(mix, output.shape))])
    for found, expected in zip(*results, strict=True):
        np.testing.assert_allclose(np.ravel(found), np.ravel(expected), rtol=1e-4, atol=1e-5)


def copy_random_weights(ours, theirs):
    for own, other in zip(ours.named.values(), theirs.weights, strict=True):
        own.assign(RANDOM.normal(size=own.shape) / 2)
        other.assign(tf.reshape(own, other.shape))


def test_layer_norm_equals_keras_in_values_and_gradients():
    rows = tf.Variable(RANDOM.normal(2, 3, size=(5, 7)), dtype=tf.float32)
    ours, theirs = LayerNorm(7), tf.keras.layers.LayerNormalization(epsilon=1e-5)
    theirs.build(rows.shape)
    copy_random_weights(ours, theirs)
    sources = ([rows, *ours.named.values()], [rows, *theirs.weights])
    assert_same(lambda: ours(rows.value()), lambda: theirs(rows), *sources)


def test_attention_equals_keras_in_values_and_gradients():
    queries, keys = (tf.Variable(RANDOM.normal(size=(3, n, 8)), dtype=tf.float32) for n in (5, 7))
    lengths = tf.constant([7, 1, 4])
    for heads in (1, 2):
        ours = MultiHeadAttention(8, heads)
        theirs = tf.keras.layers.MultiHeadAttention(heads, 8 // heads)
        theirs(queries, keys)
        copy_random_weights(ours, theirs)

        def run_ours(ours=ours):
            memory = ours.project_keys_and_values(tf.reshape(keys, [-1, 8]), 3)
            return ours(tf.reshape(queries, [-1, 8]), memory, padding_mask(lengths, 7))

        def run_theirs(theirs=theirs):
            return theirs(queries, keys, attention_mask=tf.sequence_mask(lengths)[:, None])

        sources = ([queries, keys, *ours.named.values()], [queries, keys, *theirs.weights])
        assert_same(run_ours, run_theirs, *sources)
