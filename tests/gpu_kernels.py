"""Checks a graph against the GPU kernels that the Linux wheel lists, which needs no GPU."""

import functools

import tensorflow as tf
from tensorflow.python.framework.kernels import get_registered_kernels_for_op


def nodes_of(function):
    graph = function.get_concrete_function().graph.as_graph_def()
    return [*graph.node, *(node for inner in graph.library.function for node in inner.node_def)]


def without_gpu_kernel(nodes, rounded_to):
    """Describes the nodes that have none, once each bfloat16 in them is `rounded_to`."""
    missing = set()
    for node in nodes:
        types = {name: _types(value, rounded_to) for name, value in sorted(node.attr.items())}
        if not any(_fits(kernel, types) for kernel in _gpu_kernels(node.op)):
            named = (f"{name}={dtype.name}" for name in types for dtype in types[name])
            missing.add(" ".join([node.op, *named]))
    return missing


@functools.cache
def _gpu_kernels(op):
    kernels = get_registered_kernels_for_op(op).kernel
    return [kernel for kernel in kernels if kernel.device_type in ("GPU", "DEFAULT")]


def _types(attribute, rounded_to):
    found = map(tf.as_dtype, [attribute.type] if attribute.type else attribute.list.type)
    return [rounded_to if dtype == tf.bfloat16 else dtype for dtype in found]


def _fits(kernel, types):
    return all(
        dtype.as_datatype_enum in constraint.allowed_values.list.type
        for constraint in kernel.constraint
        for dtype in types.get(constraint.name, ())
    )
