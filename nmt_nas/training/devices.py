"""Which devices a process computes on."""

import concurrent.futures
import contextlib
import json
import logging
import os
from collections.abc import Callable, Iterable
from typing import Self, TypeVar

import tensorflow as tf

from nmt_nas import gpus, runtime
from nmt_nas.errors import InputError
from nmt_nas.runtime import count_cores
from nmt_nas.training.config import DeviceConfig
from nmt_nas.watchdog import still_working

_log = logging.getLogger(__name__)
# Most ops of a step are too small to share between cores, so each core takes its own sentences.
# With more lanes than this, a lane's products would have too few rows.
_MOST_LANES = 4
Item = TypeVar("Item")
Result = TypeVar("Result")


class Devices:
    """A `tf.distribute` strategy, and this process's place in it. By default, one device.

    A *lane* is one core's share of the work: a device computes `lanes` parts of a training batch,
    or that many batches to decode, at the same time.
    """

    def __init__(self, strategy: tf.distribute.Strategy | None = None, lanes: int = 1) -> None:
        self.strategy = strategy or tf.distribute.get_strategy()
        self.lanes = lanes
        self.spans_machines = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
        self.is_chief = not self.spans_machines or bool(self.strategy.extended.should_checkpoint)
        self._sum = tf.function(
            lambda value: self.strategy.reduce(
                "SUM", self.strategy.run(tf.identity, (value,)), None
            )
        )

    @classmethod
    def local(cls, config: DeviceConfig, quiet: bool = False) -> Self:
        """One device. Sets up threads and GPUs, so call it before TensorFlow runs anything."""
        found = _use_gpus(config.num_gpus)
        lanes = count_lanes(config.num_inter_threads)
        with _unless_started():
            has_core_each = 1 < lanes == count_cores()
            tf.config.threading.set_intra_op_parallelism_threads(
                config.num_intra_threads or int(has_core_each)
            )
            tf.config.threading.set_inter_op_parallelism_threads(config.num_inter_threads)
        level = logging.DEBUG if quiet else logging.INFO
        if found:
            _log.log(level, "Using %s.", describe_in_use())
        elif config.num_gpus and gpus.visible_cards():
            gpus.warn_of_unused_card()
        elif config.num_gpus:
            _log.log(level, "No GPU found: using the CPU.")
        if 0 < found < config.num_gpus:
            _log.warning("--num_gpus=%d, but only %d found.", config.num_gpus, found)
        return cls(lanes=lanes)

    @classmethod
    def open(cls, config: DeviceConfig) -> Self:
        """The devices to train on: this machine's, or those of TF_CONFIG's cluster."""
        lanes = cls.local(config).lanes
        if _cluster_is_set():  # One lane, since every machine must cut a batch in the same way.
            return cls(tf.distribute.MultiWorkerMirroredStrategy())
        # There is one logical CPU unless the program has asked TensorFlow for more.
        kind = "GPU" if tf.config.get_visible_devices("GPU") else "CPU"
        devices = tf.config.list_logical_devices(kind)[: config.num_gpus]
        return cls(_mirror(devices)) if len(devices) > 1 else cls(lanes=lanes)

    @property
    def usual_kernels(self) -> str:
        return "xla" if tf.config.get_visible_devices("GPU") else "packed"

    def from_chief(self, value: int) -> int:
        """The chief's value. With several machines, each waits here for the others."""
        if not self.spans_machines:
            return value
        total = self._sum(tf.constant(value if self.is_chief else 0, tf.float64))
        return round(float(total) / len(self.strategy.extended.worker_devices))


def describe_in_use() -> str:
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return (
        " and ".join(f"the GPU {one.get('device_name', '')}".strip() for one in details)
        or "the CPU"
    )


def make_deterministic() -> None:
    """It holds for the rest of the process. On a CPU, our ops are repeatable without it."""
    tf.config.experimental.enable_op_determinism()
    tf.config.experimental.enable_tensor_float_32_execution(False)


def count_lanes(threads: int = 0) -> int:
    """For the ops that may run at once: `threads`, or by default what TensorFlow will take."""
    if tf.config.get_visible_devices("GPU"):
        return 1
    threads = threads or tf.config.threading.get_inter_op_parallelism_threads()
    threads = threads or int(os.environ.get("TF_NUM_INTEROP_THREADS") or 0)
    return min(max(threads, 0) or count_cores(), _MOST_LANES)


def in_lanes(work: Callable[[Item], Result], items: Iterable[Item], lanes: int) -> list[Result]:
    """`work` on each item, `lanes` at a time."""

    def watched(item: Item) -> Result:
        still_working()
        return work(item)

    if lanes == 1:
        return list(map(watched, items))
    pool = concurrent.futures.ThreadPoolExecutor(lanes)
    try:
        return list(pool.map(watched, items))
    finally:
        pool.shutdown(cancel_futures=True)


def driver_strategy(count: int) -> tf.distribute.Strategy:
    """One CPU, which leaves every GPU to the workers; or `count` GPUs, or else logical CPUs."""
    on_gpus = 1 < count <= len(tf.config.list_physical_devices("GPU"))
    if runtime.is_our_process():  # Hiding is for good, and a notebook may want its GPUs later.
        _use_gpus(count if on_gpus else 0)
    if count > 1 and not on_gpus:
        with _unless_started():
            logical = [tf.config.LogicalDeviceConfiguration()] * count
            cpu = tf.config.list_physical_devices("CPU")[0]
            tf.config.set_logical_device_configuration(cpu, logical)
    devices = tf.config.list_logical_devices("GPU" if on_gpus else "CPU")[:count]
    if len(devices) < count:
        raise InputError(f"{count} devices are wanted, and TensorFlow has {len(devices)}.")
    return _mirror(devices) if count > 1 else tf.distribute.OneDeviceStrategy(devices[0].name)


def _unless_started() -> contextlib.suppress:
    """Devices and threads are fixed once TensorFlow has run anything, as in a notebook."""
    return contextlib.suppress(RuntimeError)


def _use_gpus(most: int) -> int:
    chosen = tf.config.list_physical_devices("GPU")[:most]
    with _unless_started():
        tf.config.set_visible_devices(chosen, "GPU")
    return len(chosen)


def _mirror(devices: list[tf.config.LogicalDevice]) -> tf.distribute.Strategy:
    reduction = tf.distribute.ReductionToOneDevice() if devices[0].device_type == "CPU" else None
    return tf.distribute.MirroredStrategy([device.name for device in devices], reduction)


def _cluster_is_set() -> bool:
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if "cluster" in config:
            config["cluster"][config["task"]["type"]][int(config["task"]["index"])]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"TF_CONFIG must be JSON with a cluster, and a task in that cluster: {error!r}"
        ) from None
    return "cluster" in config
