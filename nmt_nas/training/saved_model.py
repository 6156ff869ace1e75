"""Writes a SavedModel as TensorFlow Serving expects it."""

import re
from pathlib import Path
from typing import Any

import tensorflow as tf

from nmt_nas import exports
from nmt_nas.errors import RunError


def write_version(servable: Any, export_dir: Path, about: dict[str, Any]) -> exports.Exported:
    """Writes the function `serve` of a `tf.Module` as the next numbered version."""
    exports.refuse_other_format(export_dir, exports.SAVED_MODEL)
    with exports.staging(export_dir) as staged:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        try:
            tf.saved_model.save(servable, str(staged), {"serving_default": servable.serve}, options)
        except tf.errors.OpError as error:
            cause = re.sub(r" *\[Op:.*", "", error.message.splitlines()[0]).rpartition("; ")[2]
            raise RunError(
                f"Cannot write the export to {export_dir}: {cause}. "
                "If the disk is full, make room and run the same command."
            ) from None
        return exports.publish(staged, export_dir, about)
