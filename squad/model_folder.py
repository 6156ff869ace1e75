"""A reader's folder: reader.json and the word vectors, beside the checkpoints. No TensorFlow."""

import dataclasses
from pathlib import Path
from typing import Self

from nmt_nas import plugins
from nmt_nas.errors import InputError
from nmt_nas.formats import Content, Format
from squad.config import Settings

SETTINGS_FILE = "reader.json"


def _to_version_2(content: Content) -> Content:
    """Version 1 did not say where its data was."""
    return {"plugins": {}, **content, "data_dir": ""}


FORMAT = Format([_to_version_2])


@dataclasses.dataclass(frozen=True)
class ModelFolder:
    path: Path
    settings: Settings
    data_fingerprint: str
    data_dir: str

    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / SETTINGS_FILE).is_file():
            raise InputError(f"{path} is not a reader's folder. Make one with `squad-nas train`.")
        keys = ("settings", "data_fingerprint", "data_dir", "plugins")
        content = FORMAT.read(path / SETTINGS_FILE, *keys)
        plugins.require(content["plugins"], path)
        settings = Settings.from_values(content["settings"])
        return cls(path, settings, content["data_fingerprint"], content["data_dir"])

    def write_settings(self) -> None:
        content = {
            "settings": self.settings.values(),
            "data_fingerprint": self.data_fingerprint,
            "data_dir": self.data_dir,
            "plugins": plugins.origins(self.settings.values()),
        }
        FORMAT.write(self.path / SETTINGS_FILE, content)
