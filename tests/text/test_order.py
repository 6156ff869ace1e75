import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nmt_nas.text.order import SortedOrder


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
