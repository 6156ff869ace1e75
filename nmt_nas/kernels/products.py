"""Matrix products, in the chosen precision and in the layouts that oneDNN is quick with.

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
_SLOW_ROW_WIDTH = 512  # 2 KiB of float32.
_PADDING_COLUMNS = 16  # One cache line, which breaks that alignment.
_MOST_INPUTS_TO_PAD = 256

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
    """The right side of a product: `Matrix(w)(x)` is x·w.

    It is either shared by all sentences, as in [rows, in]·[in, out], or has one matrix for each,
    as in [batch, n, in]·[batch, in, out]. In a `scan`, a step must use it exactly once.
    """

    def __init__(self, value: tf.Tensor) -> None:
        self.value = value
        size = value.shape.num_elements()  # Unknown only for a shortlist of the vocabulary.
        is_large = value.shape.rank == 2 and (size is None or size >= MIN_ROUNDED_WEIGHTS)
        self._dtype = tf.as_dtype(_precision.get()) if is_large else tf.float32

    def __call__(self, left: tf.Tensor) -> tf.Tensor:
        if self.value.shape.rank == 3:
            return tf.matmul(left, self.value)
        rounded_left = self.round(left)
        rounded_right = self.round(self.value)

        def forward() -> list[tf.Tensor]:
            return [product(rounded_left, rounded_right)]

        def backward(grad: tf.Tensor) -> list[tf.Tensor]:
            grad = self.round(tf.ensure_shape(grad, [None, rounded_right.shape[1]]))
            left_grad = product(grad, rounded_right, transpose_b=True)
            return [left_grad, self.gradient(rounded_left, grad)]

        return with_gradient(forward, [left, self.value], backward)[0]

    def round(self, values: tf.Tensor) -> tf.Tensor:
        """Casts `values` to the precision of this matrix's products."""
        return tf.cast(values, self._dtype)

    def gradient(self, left: tf.Tensor, grad: tf.Tensor) -> tf.Tensor:
        """Computes the matrix's own gradient, leftᵀ·grad, from [rows, in] and [rows, out]."""
        left = self.round(left)
        grad = self.round(grad)
        columns = grad.shape[1]
        has_slow_rows = _WIDE_ROWS_ARE_SLOW and columns and columns % _SLOW_ROW_WIDTH == 0
        if has_slow_rows and left.shape[1] <= _MOST_INPUTS_TO_PAD:
            padded = tf.pad(grad, [[0, 0], [0, _PADDING_COLUMNS]])
            return product(left, padded, transpose_a=True)[:, :columns]
        return product(left, grad, transpose_a=True)


class LoopMatrix:
    """A shared matrix, rounded and transposed once for the many small products of a loop.

    Its products record no gradient: the loop calls `backward` itself.
    """

    def __init__(self, matrix: Matrix) -> None:
        self._round = matrix.round
        rounded = matrix.round(matrix.value)
        transposed = tf.transpose(rounded)
        self._for_forward = transposed if _WIDE_ROWS_ARE_SLOW else rounded
        self._for_backward = rounded if _WIDE_ROWS_ARE_SLOW else transposed

    def forward(self, left: tf.Tensor) -> tf.Tensor:
        """Computes left·matrix: [rows, in] to [rows, out]."""
        return product(self._round(left), self._for_forward, transpose_b=_WIDE_ROWS_ARE_SLOW)

    def backward(self, grad: tf.Tensor) -> tf.Tensor:
        """Computes grad·matrixᵀ: [rows, out] to [rows, in]."""
        return product(self._round(grad), self._for_backward, transpose_b=_WIDE_ROWS_ARE_SLOW)


def product(left: tf.Tensor, right: tf.Tensor, **transposes: bool) -> tf.Tensor:
    """Multiplies two sides of one precision, and returns float32."""
    return tf.cast(tf.matmul(left, right, **transposes), tf.float32)


def row_products(left: tf.Tensor, right: tf.Tensor, transpose_b: bool = False) -> tf.Tensor:
    """Computes [batch, 1, in]·[batch, in, out] by Eigen, since oneDNN compiles for each shape."""
    return tf.raw_ops.BatchMatMulV3(x=left, y=right, Tout=left.dtype, adj_y=transpose_b)


def dense(inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """Computes [rows, in]·[in, out]."""
    return Matrix(kernel)(inputs)


def project(values: tf.Tensor, matrix: Matrix | tf.Tensor) -> tf.Tensor:
    """Computes [..., in]·[in, out], as one product of two matrices."""
    if not isinstance(matrix, Matrix):
        matrix = Matrix(matrix)
    input_width, output_width = matrix.value.shape
    flat = matrix(tf.reshape(values, [-1, input_width]))
    leading_axes = tf.unstack(tf.shape(values))[:-1]
    return tf.reshape(flat, [*leading_axes, output_width])
