"""The machine's rate for large matrix products in TensorFlow, on all cores."""

import json
import time

import nmt_nas  # noqa: F401  Turns oneDNN on.
from benchmarks.contenders.timing import RESULT_MARK

_SIZE = 3072
_TRIES = 8


def gigaflops(precision: str) -> float:
    """The best of several tries."""
    import tensorflow as tf

    matrix = tf.random.normal([_SIZE, _SIZE], dtype=precision)
    multiply = tf.function(tf.matmul, autograph=False)
    seconds = []
    for _ in range(_TRIES):
        started = time.perf_counter()
        multiply(matrix, matrix)
        seconds.append(time.perf_counter() - started)
    return 2 * _SIZE**3 / min(seconds) / 1e9


if __name__ == "__main__":
    print(
        RESULT_MARK + json.dumps({"rate": gigaflops("float32"), "bfloat16": gigaflops("bfloat16")})
    )
