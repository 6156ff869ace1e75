"""A model folder: settings, vocabularies and tokeniser, beside the checkpoints.

Opening one loads no TensorFlow; reading its checkpoints does.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from nmt_nas import plugins
from nmt_nas.errors import InputError
from nmt_nas.files import read_arrays, read_json, write_array, write_json
from nmt_nas.models.gnmt.config import DecodeConfig, Settings
from nmt_nas.text.config import TextConfig
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import Vocabulary
from nmt_nas.translation.sides import Side

SETTINGS_FILE = "model.json"
FORMAT_VERSION = 1


def has_weights(folder: Path) -> bool:
    return any(folder.glob("*.index"))


@dataclasses.dataclass(frozen=True)
class ModelFolder:
    path: Path
    settings: Settings
    text: TextConfig
    data_fingerprint: str

    @classmethod
    def open(cls, path: Path, kind: type[Settings] = Settings) -> Self:
        if not (path / SETTINGS_FILE).is_file():
            raise InputError(f"{path} is not a model folder. Make one with `{kind.BINARY} train`.")
        content = read_json(
            path / SETTINGS_FILE, FORMAT_VERSION, "settings", "text", "data_fingerprint"
        )
        if (owner := content.get("binary", Settings.BINARY)) != kind.BINARY:
            raise InputError(f"{path} is a model of {owner}. Use `{owner}` commands on it.")
        plugins.require(content.get("plugins", {}), path)
        settings = kind.from_values(content["settings"])
        return cls(
            path, settings, TextConfig.from_values(content["text"]), content["data_fingerprint"]
        )

    def write_settings(self) -> None:
        content = {
            "binary": self.settings.BINARY,
            "settings": self.settings.values(),
            "text": self.text.values(),
            "data_fingerprint": self.data_fingerprint,
            "plugins": plugins.origins(self.settings.values()),
        }
        write_json(self.path / SETTINGS_FILE, FORMAT_VERSION, content)

    def write_sides(self, sides: Sequence[Side]) -> None:
        for side, language in zip(sides, self._languages, strict=True):
            self._write_vocabulary(side.vocabulary, language)
            if side.vectors is None:
                self._vectors_path(language).unlink(missing_ok=True)
            else:
                write_array(self._vectors_path(language), side.vectors)

    def sides(self) -> list[Side]:
        sides = []
        for language in self._languages:
            vocabulary = self._read_vocabulary(language)
            sides.append(Side(vocabulary, self._read_vectors(language, vocabulary)))
        return sides

    def tokenizer(self) -> Tokenizer:
        return Tokenizer.read(self.path, self.text)

    def load_weights(
        self, variables: Mapping[str, Any], decoding: DecodeConfig, prefix: Path | None = None
    ) -> None:
        """From `prefix`, or else from what `decoding` asks for."""
        from nmt_nas.training import checkpoints

        count = decoding.checkpoints_to_average
        prefixes = (
            [prefix]
            if prefix
            else checkpoints.for_decoding(self.path, self.settings.training, count)
        )
        found = (checkpoints.with_averages(self.read_checkpoint(one)) for one in prefixes)
        checkpoints.assign(variables, checkpoints.mean(found, variables), prefixes[-1])

    def read_checkpoint(self, prefix: Path) -> dict[str, np.ndarray]:
        from nmt_nas.training.checkpoints import read

        return read(prefix)

    @property
    def _languages(self) -> tuple[str, str]:
        return self.text.src, self.text.tgt

    def _vectors_path(self, language: str) -> Path:
        return self.path / f"vectors.{language}.npy"

    def _read_vectors(self, language: str, vocabulary: Vocabulary) -> np.ndarray | None:
        path = self._vectors_path(language)
        return read_arrays(path) if path.exists() else None

    def _read_vocabulary(self, language: str) -> Vocabulary:
        return Vocabulary.read(self.path / f"vocab.{language}")

    def _write_vocabulary(self, vocabulary: Vocabulary, language: str) -> None:
        vocabulary.write(self.path / f"vocab.{language}")
