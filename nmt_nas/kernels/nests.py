"""Nests: tuples, lists and dicts whose leaves are tensors and matrices, as loops carry them."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from nmt_nas.kernels.products import Matrix

Nest = Any


def tensors_of(nest: Nest) -> list[tf.Tensor]:
    """Lists the leaves of a nest, with each `Matrix` replaced by its tensor."""
    return [leaf.value if isinstance(leaf, Matrix) else leaf for leaf in tf.nest.flatten(nest)]


def with_tensors(nest: Nest, tensors: Sequence[tf.Tensor]) -> Nest:
    """Builds a nest like `nest` from other tensors. It is the inverse of `tensors_of`."""
    leaves = [
        Matrix(new) if isinstance(old, Matrix) else new
        for old, new in zip(tf.nest.flatten(nest), tensors, strict=True)
    ]
    return tf.nest.pack_sequence_as(nest, leaves)


def any_batch_size(tensor: tf.Tensor) -> tf.TensorShape:
    """Returns a tensor's shape with its first axis unknown, for a loop whose batch shrinks."""
    if not tensor.shape.rank:
        return tensor.shape
    return tf.TensorShape([None, *tensor.shape[1:]])
