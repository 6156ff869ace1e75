"""A depthwise convolution along each sentence of `TokenRows`."""

from collections.abc import Sequence

import tensorflow as tf

from nmt_nas.kernels.gradients import with_gradient
from nmt_nas.kernels.token_rows import TokenRows, with_zero_row


def depthwise_convolution(
    rows: tf.Tensor, kernel: tf.Tensor, offsets: Sequence[int], layout: TokenRows
) -> tf.Tensor:
    """Computes Σ_i kernel[i] * (the row `offsets[i]` places later), with zeros past a sentence.

    `rows` is [rows, width], and `kernel` [offsets, width].
    """

    def shifted(values: tf.Tensor, by: Sequence[int]) -> list[tf.Tensor]:
        padded = with_zero_row(values)
        return [tf.gather(padded, layout.neighbours(one)) if one else values for one in by]

    def weighted_sum(taps: Sequence[tf.Tensor]) -> tf.Tensor:
        return tf.add_n([tap * kernel[index] for index, tap in enumerate(taps)])

    def backward(grad: tf.Tensor) -> list[tf.Tensor]:
        grads = shifted(grad, [-offset for offset in offsets])
        kernel_grad = [tf.raw_ops.BiasAddGrad(out_backprop=one * rows) for one in grads]
        return [weighted_sum(grads), tf.stack(kernel_grad)]

    def forward() -> list[tf.Tensor]:
        return [weighted_sum(shifted(rows, offsets))]

    return with_gradient(forward, [rows, kernel], backward)[0]
