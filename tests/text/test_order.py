import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_nas.text.order import MixedOrder, SortedOrder


@given(st.lists(st.integers(1, 30), min_size=1, max_size=60), st.integers(1, 80))
def test_each_epoch_has_every_example_once_within_the_token_budget(lengths, tokens):
    lengths = np.array(lengths)
    order, again = (SortedOrder(lengths, 3, tokens=tokens) for _ in range(2))
    for epoch in (1, 0):
        steps = range(epoch * order.steps_per_epoch, (epoch + 1) * order.steps_per_epoch)
        batches = list(map(order.rows, steps))
        assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
        assert all(len(rows) == 1 or len(rows) * lengths[rows].max() <= tokens for rows in batches)
        np.testing.assert_array_equal(again.rows(steps[-1]), batches[-1])


@given(st.lists(st.integers(1, 300), min_size=1, max_size=60), st.integers(1, 800))
def test_a_mixed_epoch_has_every_example_once(lengths, tokens):
    order, again = (MixedOrder(np.array(lengths), 3, tokens) for _ in range(2))
    batches = [order.rows(order.steps_per_epoch + step) for step in range(order.steps_per_epoch)]
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert all(map(len, batches))
    np.testing.assert_array_equal(again.rows(2 * order.steps_per_epoch - 1), batches[-1])


def test_usual_lengths_mix_and_a_far_longer_example_pads_no_short_one():
    lengths = np.array([*np.tile(np.arange(5, 25), 50), 400])
    order = MixedOrder(lengths, 3, tokens=1000)
    batches = [lengths[order.rows(step)] for step in range(order.steps_per_epoch)]
    assert [list(batch) for batch in batches if 400 in batch] == [[400]]
    assert np.median([len(set(batch)) for batch in batches]) > 12
    assert np.median([batch.sum() for batch in batches]) == pytest.approx(1000, rel=0.15)
