import numpy as np
import pytest
import tensorflow as tf

from nmt_nas.kernels.cross_entropy import total_cross_entropy


@pytest.mark.parametrize("scale", [1, 300])  # At 300, most probabilities underflow.
@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_equals_tensorflows_op(scale, smoothing):
    random = np.random.default_rng(0)
    outputs = tf.Variable(random.normal(size=(5, 3)) * scale, dtype=tf.float32)
    kernel, labels = (
        tf.Variable(random.normal(size=(3, 7)), dtype=tf.float32),
        tf.constant([0, 6, 2, 2, 3]),
    )
    with tf.GradientTape(persistent=True) as tape:
        ours = total_cross_entropy(outputs.value(), kernel.value(), labels, smoothing) / 3
        targets = tf.one_hot(labels, 7) * (1 - smoothing) + smoothing / 7
        entropies = tf.nn.softmax_cross_entropy_with_logits(targets, outputs @ kernel)
        theirs = tf.reduce_sum(entropies) / 3
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    for source in (outputs, kernel):
        np.testing.assert_allclose(
            tape.gradient(ours, source), tape.gradient(theirs, source), rtol=1e-5, atol=1e-6 * scale
        )
