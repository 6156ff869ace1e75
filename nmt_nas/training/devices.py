"""Which devices a process computes on."""

import contextlib
import json
import logging
import os
from typing import Self

import tensorflow as tf

from nmt_nas.errors import InputError
from nmt_nas.training.config import DeviceConfig

_log = logging.getLogger(__name__)


class Devices:
    """A `tf.distribute` strategy, and this process's place in it. By default, one device."""

    def __init__(self, strategy: tf.distribute.Strategy | None = None) -> None:
        self.strategy = strategy or tf.distribute.get_strategy()
        self.spans_machines = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
        self.is_chief = not self.spans_machines or bool(self.strategy.extended.should_checkpoint)
        self._sum = tf.function(
            lambda value: self.strategy.reduce(
                "SUM", self.strategy.run(tf.identity, (value,)), None
            )
        )

    @staticmethod
    def configure(config: DeviceConfig) -> int:
        """Sets up threads and GPUs, before TensorFlow runs anything. Returns the GPUs in use."""
        gpus = _use_gpus(config.num_gpus)
        with _unless_started():
            tf.config.threading.set_intra_op_parallelism_threads(config.num_intra_threads)
            tf.config.threading.set_inter_op_parallelism_threads(config.num_inter_threads)
        if config.num_gpus and not gpus:
            _log.info("No GPU found: using the CPU.")
        elif gpus < config.num_gpus:
            _log.warning("--num_gpus=%d, but only %d found.", config.num_gpus, gpus)
        return gpus

    @classmethod
    def open(cls, config: DeviceConfig) -> Self:
        """The devices to train on: this machine's, or those of TF_CONFIG's cluster."""
        gpus = cls.configure(config)
        if _cluster_is_set():
            return cls(tf.distribute.MultiWorkerMirroredStrategy())
        # There is one logical CPU unless the program has asked TensorFlow for more.
        devices = tf.config.list_logical_devices("GPU" if gpus else "CPU")[: config.num_gpus]
        return cls(_mirror(devices) if len(devices) > 1 else None)

    def from_chief(self, value: int) -> int:
        """The chief's value. With several machines, each waits here for the others."""
        if not self.spans_machines:
            return value
        total = self._sum(tf.constant(value if self.is_chief else 0, tf.float64))
        return round(float(total) / len(self.strategy.extended.worker_devices))


def driver_strategy(count: int) -> tf.distribute.Strategy:
    """One CPU, which leaves every GPU to the workers; or `count` GPUs, or else logical CPUs."""
    on_gpus = 1 < count <= len(tf.config.list_physical_devices("GPU"))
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
    gpus = tf.config.list_physical_devices("GPU")[:most]
    with _unless_started():
        tf.config.set_visible_devices(gpus, "GPU")
        for gpu in gpus:
            tf.config.experimental.set_memory_growth(gpu, True)
    return len(gpus)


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
