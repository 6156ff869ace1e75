"""Matrix products: in the precision of the moment, and in the layouts that oneDNN is quick with.

Only the two sides of a product are rounded to 16 bits. Weights, states and pointwise ops stay in
float32, in which a CPU also runs them faster.
"""

import contextlib
import contextvars
from collections.abc import Iterator

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient
from nmt_nas.runtime import processor_has

# With a smaller kernel, converting the two sides takes as long as the product would gain.
MIN_ROUNDED_WEIGHTS = 2**15
# In oneDNN's AVX2 kernels, rows that lie a multiple of 2 KiB apart compete for cache lines.
_WIDE_ROWS_ARE_SLOW = not processor_has("avx512f")
_precision = contextvars.ContextVar("precision", default="float32")


@contextlib.contextmanager
def products_in(precision: str) -> Iterator[None]:
    """Sets the precision of each `Matrix` that is made inside, and of its gradients."""
    token = _precision.set(precision)
    try:
        yield
    finally:
        _precision.reset(token)


class Matrix:
    """The right side of a product. In a `scan`, a step must use it exactly once.

    Shared by all sentences: [rows, in]·[in, out]. One for each: [batch, n, in]·[batch, in, out].
    """

    def __init__(self, value: tf.Tensor) -> None:
        self.value = value
        is_large = value.shape.rank == 2 and value.shape.num_elements() >= MIN_ROUNDED_WEIGHTS
        self._dtype = tf.as_dtype(_precision.get()) if is_large else tf.float32

    def __call__(self, left: tf.Tensor) -> tf.Tensor:
        if self.value.shape.rank == 3:
            return tf.matmul(left, self.value)
        rounded, right = self.round(left), self.round(self.value)

        def backward(grad: tf.Tensor) -> list[tf.Tensor]:
            grad = self.round(tf.ensure_shape(grad, [None, right.shape[1]]))
            return [product(grad, right, transpose_b=True), self.gradient(rounded, grad)]

        return with_gradient(lambda: [product(rounded, right)], [left, self.value], backward)[0]

    def round(self, values: tf.Tensor) -> tf.Tensor:
        return tf.cast(values, self._dtype)

    def gradient(self, left: tf.Tensor, grad: tf.Tensor) -> tf.Tensor:
        """leftᵀ·grad, for [rows, in] and [rows, out]."""
        left, grad, columns = self.round(left), self.round(grad), grad.shape[1]
        if _WIDE_ROWS_ARE_SLOW and columns % 512 == 0 and left.shape[1] <= 256:
            return product(left, tf.pad(grad, [[0, 0], [0, 16]]), transpose_a=True)[:, :columns]
        return product(left, grad, transpose_a=True)


class LoopMatrix:
    """A shared matrix, laid out once for the many small products of a loop. Has no gradient."""

    def __init__(self, matrix: Matrix) -> None:
        self._round, rounded = matrix.round, matrix.round(matrix.value)
        layouts = [rounded, tf.transpose(rounded)]
        self._ahead, self._back = layouts[::-1] if _WIDE_ROWS_ARE_SLOW else layouts

    def forward(self, left: tf.Tensor) -> tf.Tensor:
        return product(self._round(left), self._ahead, transpose_b=_WIDE_ROWS_ARE_SLOW)

    def backward(self, grad: tf.Tensor) -> tf.Tensor:
        return product(self._round(grad), self._back, transpose_b=_WIDE_ROWS_ARE_SLOW)


def product(left: tf.Tensor, right: tf.Tensor, **transposes: bool) -> tf.Tensor:
    return tf.cast(tf.matmul(left, right, **transposes), tf.float32)


def row_products(left: tf.Tensor, right: tf.Tensor, transpose_b: bool = False) -> tf.Tensor:
    """[batch, 1, in]·[batch, in, out] by Eigen. oneDNN would compile a kernel for each shape."""
    return tf.raw_ops.BatchMatMulV3(x=left, y=right, Tout=left.dtype, adj_y=transpose_b)


def dense(inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    return Matrix(kernel)(inputs)


def project(values: tf.Tensor, matrix: Matrix | tf.Tensor) -> tf.Tensor:
    """[..., in]·[in, out], as one product of two matrices."""
    matrix = matrix if isinstance(matrix, Matrix) else Matrix(matrix)
    input_width, output_width = matrix.value.shape
    flat = matrix(tf.reshape(values, [-1, input_width]))
    return tf.reshape(flat, [*tf.unstack(tf.shape(values))[:-1], output_width])
