import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

from nmt_nas.kernels.cross_entropy import total_cross_entropy
from nmt_nas.layers.shortlist import draw_probabilities, shortlisted
from tests.plain import check_gradients

RANDOM = np.random.default_rng(0)
OUTPUTS, TABLE = (RANDOM.normal(size=shape).astype(np.float32) for shape in ([3, 5], [11, 5]))
LABELS = np.array([7, 2, 7], np.int32)
PROBABILITIES = draw_probabilities(np.array([0, 0, 1, 50, 0, 3, 2, 0, 0, 1, 4]), 5)


@given(st.lists(st.integers(0, 10**6), min_size=2, max_size=30), st.integers(1, 30))
def test_probabilities_add_up_to_the_size_and_favour_frequent_tokens(counts, size):
    probabilities = draw_probabilities(np.array(counts), size)
    assert probabilities.sum() == pytest.approx(min(size, len(counts)), rel=1e-4)
    assert probabilities.min() > 0 and probabilities.max() <= 1
    assert (np.diff(probabilities[np.argsort(counts)]) >= 0).all()


def test_the_loss_and_gradients_equal_numpy_on_the_shortlist():
    draws = np.linspace(0.9, 0.05, 11, dtype=np.float32)
    chances = np.where(np.isin(range(11), LABELS), 1, PROBABILITIES)
    listed = np.flatnonzero(draws < chances)
    assert {2, 7} < set(listed) and len(listed) < 11

    def plain(outputs, table):
        log_probabilities = log_softmax((outputs @ table.T - np.log(chances))[:, listed], 1)
        return -(log_probabilities * (0.9 * (listed == LABELS[:, None]) + 0.1 / len(listed))).sum()

    sources = [tf.constant(OUTPUTS), tf.constant(TABLE)]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        layer = shortlisted(*sources, tf.constant(LABELS), PROBABILITIES, draws)
        total = total_cross_entropy(*layer, 0.1)
    assert float(total) == pytest.approx(plain(OUTPUTS, TABLE), rel=1e-5)
    check_gradients(plain, [OUTPUTS, TABLE], tape.gradient(total, sources), RANDOM)


def test_the_normaliser_is_unbiased():
    """A row's loss is log(normaliser) - its label's logit, so exp(loss) is linear in the draws."""
    row = OUTPUTS[:1] / 3
    # Evenly spaced draws, in another order for each token.
    draws = RANDOM.permuted(np.tile(np.arange(0.5, 100) / 100, [11, 1]), axis=1).T
    arguments = (tf.constant(row), tf.constant(TABLE), tf.constant(LABELS[:1]), PROBABILITIES)
    losses = [total_cross_entropy(*shortlisted(*arguments, np.float32(one))) for one in draws]
    exact = -log_softmax(row @ TABLE.T, 1)[0, LABELS[0]]
    assert np.exp(losses).mean() == pytest.approx(np.exp(exact), rel=0.02)
