"""Writes a SavedModel as TensorFlow Serving expects it."""

import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf

from nmt_nas.files import write_json

ABOUT_FILE = "export.json"
FORMAT_VERSION = 1


def write_version(servable: tf.Module, export_dir: Path, about: dict[str, Any]) -> dict[str, Any]:
    """Writes `servable.serve` as the next numbered version, and returns what it says of itself."""
    export_dir.mkdir(parents=True, exist_ok=True)
    # A server that watches the folder must not see half a version.
    with tempfile.TemporaryDirectory(dir=export_dir, prefix=".") as scratch:
        staged = Path(scratch) / "model"
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(servable, str(staged), {"serving_default": servable.serve}, options)
        write_json(staged / ABOUT_FILE, FORMAT_VERSION, about)
        versions = (int(path.name) for path in export_dir.iterdir() if path.name.isdecimal())
        path = staged.rename(export_dir / str(max(versions, default=0) + 1))
    return {"saved_model": str(path), **about}
