"""The padded path, on which every shape follows from the batch's, and none from its contents.

A CPU is quickest with no padding at all, as in `Packing` and `TokenRows`. XLA compiles a step once
for each shape, so a GPU needs few of them. Inside `padded()`, a batch may also end in *fillers*:
sentences of length 0, which are computed as if they had one token and count for nothing.
"""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

import numpy as np

_SHORTEST = 16
_is_padded = contextvars.ContextVar("is_padded", default=False)
_allows_cudnn = contextvars.ContextVar("allows_cudnn", default=False)


@contextlib.contextmanager
def padded(with_cudnn: bool = False) -> Iterator[None]:
    """Models that are called inside take the padded path. XLA cannot compile cuDNN's ops."""
    tokens = (_is_padded.set(True), _allows_cudnn.set(with_cudnn))
    try:
        yield
    finally:
        _is_padded.reset(tokens[0])
        _allows_cudnn.reset(tokens[1])


def is_padded() -> bool:
    return _is_padded.get()


def allows_cudnn() -> bool:
    return _allows_cudnn.get()


def pad_batch(batch: Any, spec: Any, parts: int) -> Any:
    """Pads a named tuple of arrays with zeros, to one of a few shapes that split into `parts`.

    The shape depends on this batch alone, so a resumed run draws the same dropout.
    """
    sentences = parts * _rounded_count(-(-len(batch[0]) // parts))
    fields = []
    for values, field in zip(batch, spec, strict=True):
        shape = [sentences, *np.shape(values)[1:]]
        if len(shape) > 1 and field.shape[1] is None:  # It is the time axis.
            shape[1] = max(_SHORTEST, _power_of_two(shape[1]))
        fields.append(
            np.pad(values, [(0, extra) for extra in np.subtract(shape, np.shape(values))])
        )
    return type(batch)(*fields)


def _rounded_count(count: int) -> int:
    """Rounds up to 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on."""
    power = _power_of_two(count)
    return power * 3 // 4 if count <= power * 3 // 4 else power


def _power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()
