import numpy as np
import pytest
import tensorflow as tf

from nmt_nas.kernels import products
from nmt_nas.kernels.products import LoopMatrix, Matrix, products_in


@pytest.mark.parametrize("wide_rows_are_slow", [False, True])
@pytest.mark.parametrize(
    ("precision", "least", "most"),
    [("float32", 0, 1e-5), ("bfloat16", 1e-4, 2e-2), ("float16", 1e-5, 1e-2)],
)
def test_products_and_gradients_are_within_their_precision(
    monkeypatch, wide_rows_are_slow, precision, least, most
):
    monkeypatch.setattr(products, "_WIDE_ROWS_ARE_SLOW", wide_rows_are_slow)
    random = np.random.default_rng(0)
    left, right, grad = (random.normal(size=shape) for shape in [(3, 70), (70, 512), (3, 512)])
    sources = [tf.constant(array, tf.float32) for array in (left, right, grad)]
    with products_in(precision), tf.GradientTape() as tape:
        tape.watch(sources)
        matrix = Matrix(sources[1])
        found = matrix(sources[0])
    in_loop = LoopMatrix(matrix)
    ours = [found, *tape.gradient(found, sources[:2], sources[2])]
    ours += [in_loop.forward(sources[0]), in_loop.backward(sources[2])]
    plain = [left @ right, grad @ right.T, left.T @ grad, left @ right, grad @ right.T]
    for result, expected in zip(ours, plain, strict=True):
        assert result.dtype == tf.float32
        assert least <= np.linalg.norm(result - expected) / np.linalg.norm(expected) < most
