import numpy as np
import pytest
import tensorflow as tf

from nmt_nas.layers.dropout import Dropout


def test_masks_keep_the_mean_and_depend_on_the_seed_alone():
    ones = tf.ones([300, 100])
    first, again, other = (Dropout(0.2, tf.constant([7, step], tf.int64)) for step in (1, 1, 2))
    dropped = first(ones).numpy()
    assert set(np.unique(dropped)) == {0, np.float32(256 / 205)}
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    np.testing.assert_array_equal(dropped, again(ones))
    for different in (first(ones), other(ones)):
        assert np.mean(dropped != different.numpy()) == pytest.approx(2 * 0.2 * 0.8, abs=0.01)


def test_a_whole_tensor_is_dropped_at_its_rate_and_keeps_its_mean():
    dropout = Dropout(seed=tf.constant([7, 1], tf.int64))
    draws = np.array([dropout.all_or_nothing(tf.ones(3), 0.2) for _ in range(200)])
    assert {tuple(draw) for draw in draws} == {(0, 0, 0), (1.25, 1.25, 1.25)}
    assert draws.mean() == pytest.approx(1, abs=0.1)
    np.testing.assert_array_equal(Dropout().all_or_nothing(tf.ones(3), 0.2), [1, 1, 1])


def test_a_row_is_dropped_whole_or_kept_as_it_is():
    rows = Dropout(seed=tf.constant([7, 1], tf.int64)).whole_rows(tf.ones([2000, 3]), 0.2).numpy()
    assert {tuple(row) for row in rows} == {(0, 0, 0), (1, 1, 1)}
    assert rows.mean() == pytest.approx(0.8, abs=0.03)


def test_masks_that_share_their_draws_still_differ_as_independent_ones_do():
    ones = tf.ones([300, 100])
    drop = Dropout(0.2, tf.constant([7, 1], tf.int64)).sharing_draws(300, 100, uses=3)
    masks = [drop(ones).numpy() for _ in range(3)]
    for index, mask in enumerate(masks):
        assert mask.mean() == pytest.approx(1, abs=0.01)
        assert np.mean(mask != masks[index - 1]) == pytest.approx(2 * 0.2 * 0.8, abs=0.01)
    np.testing.assert_array_equal(Dropout().sharing_draws(300, 100, uses=1)(ones), ones)
