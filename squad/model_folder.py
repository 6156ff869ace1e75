"""A reader's folder: reader.json and the word vectors, beside the checkpoints. No TensorFlow."""

import dataclasses
from pathlib import Path
from typing import Self

from nmt_nas import plugins
from nmt_nas.errors import InputError
from nmt_nas.files import read_json, write_json
from squad.config import Settings

SETTINGS_FILE = "reader.json"
FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class ModelFolder:
    path: Path
    settings: Settings
    data_fingerprint: str

    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / SETTINGS_FILE).is_file():
            raise InputError(f"{path} is not a reader's folder. Make one with `squad-nas train`.")
        content = read_json(path / SETTINGS_FILE, FORMAT_VERSION, "settings", "data_fingerprint")
        plugins.require(content.get("plugins", {}), path)
        return cls(path, Settings.from_values(content["settings"]), content["data_fingerprint"])

    def write_settings(self) -> None:
        content = {"settings": self.settings.values(), "data_fingerprint": self.data_fingerprint}
        content["plugins"] = plugins.origins(self.settings.values())
        write_json(self.path / SETTINGS_FILE, FORMAT_VERSION, content)
