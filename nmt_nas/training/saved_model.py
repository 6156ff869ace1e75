"""Writes a SavedModel as TensorFlow Serving expects it."""

import dataclasses
import re
import tempfile
from pathlib import Path
from typing import Any

from nmt_nas.errors import RunError
from nmt_nas.formats import Format

ABOUT_FILE = "export.json"
FORMAT = Format()


@dataclasses.dataclass(frozen=True)
class Exported:
    saved_model: Path  # The numbered folder, as `tf.saved_model.load` takes it.
    about: dict[str, Any]  # Its signature, the text that it takes, its imports and its decoding.

    def summary(self) -> dict[str, Any]:
        """Gives what the `export` command prints."""
        return {"saved_model": str(self.saved_model), **self.about}


def write_version(servable: Any, export_dir: Path, about: dict[str, Any]) -> Exported:
    """Writes the function `serve` of a `tf.Module` as the next numbered version."""
    import tensorflow as tf

    export_dir.mkdir(parents=True, exist_ok=True)
    # A server that watches the folder must not see half a version.
    with tempfile.TemporaryDirectory(dir=export_dir, prefix=".") as scratch:
        staged = Path(scratch) / "model"
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        try:
            tf.saved_model.save(servable, str(staged), {"serving_default": servable.serve}, options)
        except tf.errors.OpError as error:
            cause = re.sub(r" *\[Op:.*", "", error.message.splitlines()[0]).rpartition("; ")[2]
            raise RunError(
                f"Cannot write the export to {export_dir}: {cause}. "
                "If the disk is full, make room and run the same command."
            ) from None
        FORMAT.write(staged / ABOUT_FILE, about)
        versions = [int(path.name) for path in export_dir.iterdir() if path.name.isdecimal()]
        path = staged.rename(export_dir / str(max(versions, default=0) + 1))
    return Exported(path, about)
