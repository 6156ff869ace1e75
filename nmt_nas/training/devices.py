"""Which devices a process computes on."""

import contextlib

import tensorflow as tf

from nmt_nas.errors import InputError


def driver_strategy(count: int) -> tf.distribute.Strategy:
    """One CPU, which leaves every GPU to the workers; or `count` GPUs, or else logical CPUs."""
    gpus = tf.config.list_physical_devices("GPU")
    kind = "GPU" if 1 < count <= len(gpus) else "CPU"
    # Devices are fixed once TensorFlow has run anything, as in a notebook: then use what is there.
    with contextlib.suppress(RuntimeError):
        if kind == "GPU":
            for gpu in gpus:
                tf.config.experimental.set_memory_growth(gpu, True)
        else:
            tf.config.set_visible_devices([], "GPU")
            cpu = tf.config.list_physical_devices("CPU")[0]
            if count > 1:
                logical = [tf.config.LogicalDeviceConfiguration()] * count
                tf.config.set_logical_device_configuration(cpu, logical)
    devices = [device.name for device in tf.config.list_logical_devices(kind)[:count]]
    if len(devices) < count:
        raise InputError(f"{count} devices are wanted, and TensorFlow has {len(devices)}.")
    if count == 1:
        return tf.distribute.OneDeviceStrategy(devices[0])
    return tf.distribute.MirroredStrategy(devices, tf.distribute.ReductionToOneDevice())
