import numpy as np
import pytest
import tensorflow as tf

from nmt_nas.layers.gradients import dense


@pytest.mark.parametrize("columns", [7, 512])  # 512 takes the path with wider rows.
def test_dense_equals_the_plain_product(columns):
    random = np.random.default_rng(0)
    x, kernel, mix = (random.normal(size=shape) for shape in ((3, 5), (5, columns), (3, columns)))
    sources = [tf.constant(x), tf.constant(kernel)]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        product = dense(*sources)
    np.testing.assert_allclose(product, x @ kernel)
    for ours, plain in zip(
        tape.gradient(product, sources, tf.constant(mix)), (mix @ kernel.T, x.T @ mix), strict=True
    ):
        np.testing.assert_allclose(ours, plain)
