import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax
from scipy.stats import entropy

from nmt_nas.layers.consistency import total_disagreement
from tests.plain import check_gradients


def test_the_disagreement_and_its_gradients_equal_scipys_divergences():
    random = np.random.default_rng(0)
    arrays = [random.normal(size=shape).astype(np.float32) for shape in ([6, 5], [5, 7])]

    def plain(outputs, kernel):
        first, second = np.split(softmax(outputs @ kernel, axis=1), 2)
        return (entropy(first, second, axis=1) + entropy(second, first, axis=1)).sum() / 2

    sources = [tf.constant(array) for array in arrays]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        total = total_disagreement(*sources)
    assert float(total) == pytest.approx(plain(*arrays), rel=1e-5)
    check_gradients(plain, arrays, tape.gradient(total, sources), random)
