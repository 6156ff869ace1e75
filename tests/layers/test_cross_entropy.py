import numpy as np
import pytest
import tensorflow as tf

from nmt_nas.layers.cross_entropy import total_cross_entropy


@pytest.mark.parametrize("scale", [1, 300])  # At 300, most probabilities underflow.
def test_equals_tensorflows_op(scale):
    random = np.random.default_rng(0)
    outputs = tf.Variable(random.normal(size=(5, 3)) * scale, dtype=tf.float32)
    kernel, labels = (
        tf.Variable(random.normal(size=(3, 7)), dtype=tf.float32),
        tf.constant([0, 6, 2, 2, 3]),
    )
    with tf.GradientTape(persistent=True) as tape:
        ours = total_cross_entropy(outputs.value(), kernel.value(), labels) / 3
        entropies = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, outputs @ kernel)
        theirs = tf.reduce_sum(entropies) / 3
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    for source in (outputs, kernel):
        np.testing.assert_allclose(
            tape.gradient(ours, source), tape.gradient(theirs, source), rtol=1e-5, atol=1e-6
        )
