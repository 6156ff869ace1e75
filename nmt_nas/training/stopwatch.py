"""Measures a `Speed`, and prints it. `speed.py` runs this file as a program."""

import dataclasses
import json
import statistics
import sys
import time
from collections.abc import Callable

import tensorflow as tf

from nmt_nas.kernels.products import dense, products_in
from nmt_nas.runtime import collect_garbage_less_often, count_cores
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.devices import Devices
from nmt_nas.training.speed import Speed

# About what one lane has of a small model's batch.
_ROWS = 1024
_WIDTH = 256
_ROUNDS = 9
_LEAST_SHARE_OF_CORES = 0.75
Link = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


class _Chain:
    """In each lane, `length` ops of which each reads the result of the one before."""

    def __init__(self, link: Link, shapes: list[list[int]], length: int, lanes: int) -> None:
        first_shape, operand_shape = shapes
        # Several operands take turns, so that they come from memory, as a model's activations do.
        self._operands = [tf.fill(operand_shape, 1 / operand_shape[0]) for _ in range(8)]
        self._firsts = [tf.ones(first_shape) for _ in range(lanes)]
        self.length = length

        def run(values: list[tf.Tensor], operands: list[tf.Tensor]) -> list[tf.Tensor]:
            for index in range(length):
                values = [link(value, operands[index % len(operands)]) for value in values]
            return values

        self._run = tf.function(run, autograph=False)
        self.first_seconds = self.seconds()  # With tracing.

    def seconds(self) -> float:
        started = time.perf_counter()
        self._run(self._firsts, self._operands)[-1].numpy()
        return time.perf_counter() - started


def measure(devices: DeviceConfig, precision: str) -> tuple[Speed, bool]:
    """Gives the speed, and whether other programs took part of the cores meanwhile."""
    lanes = Devices.local(devices, quiet=True).lanes
    rows = [_ROWS, _WIDTH]
    with products_in(precision):
        products = _Chain(dense, [rows, [_WIDTH, _WIDTH]], 60, lanes)
    values = _Chain(tf.math.squared_difference, [rows, rows], 400, lanes)
    launches = _Chain(tf.math.squared_difference, [[64, 2], [64, 2]], 1500 // lanes, lanes)

    started = time.perf_counter()
    busy_before = time.process_time()
    chains = (products, values, launches)
    rounds = [[chain.seconds() / chain.length for chain in chains] for _ in range(_ROUNDS)]
    cores_used = (time.process_time() - busy_before) / (time.perf_counter() - started)
    product, value, launch = map(statistics.median, zip(*rounds, strict=True))

    speed = Speed(
        product=product / (lanes * _ROWS * _WIDTH**2),
        value=value / (lanes * _ROWS * _WIDTH),
        launch=launch,
        tracing=launches.first_seconds / (lanes * launches.length),
        lanes=lanes,
    )
    is_on_cpu = not tf.config.get_visible_devices("GPU")
    return speed, is_on_cpu and cores_used < _LEAST_SHARE_OF_CORES * min(lanes, count_cores())


if __name__ == "__main__":
    collect_garbage_less_often()
    request = json.loads(sys.argv[1])
    found, was_busy = measure(DeviceConfig(**request["devices"]), request["precision"])
    print(json.dumps({"speed": dataclasses.asdict(found), "was_busy": was_busy}))
