"""A model folder: settings, vocabularies and tokeniser, beside the checkpoints. No TensorFlow."""

import dataclasses
from pathlib import Path
from typing import Self

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.files import read_json, replacing, write_json
from nmt_nas.seq2seq.config import Settings
from nmt_nas.seq2seq.sides import Side
from nmt_nas.text.config import TextConfig
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import Vocabulary

SETTINGS_FILE = "model.json"
FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class ModelFolder:
    path: Path
    settings: Settings
    text: TextConfig
    data_fingerprint: str

    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / SETTINGS_FILE).is_file():
            raise InputError(f"{path} is not a model folder. Make one with `nmt-nas train`.")
        content = read_json(path / SETTINGS_FILE, FORMAT_VERSION)
        settings, text = (
            Settings.from_values(content["settings"]),
            TextConfig.from_values(content["text"]),
        )
        return cls(path, settings, text, content["data_fingerprint"])

    def write_settings(self) -> None:
        content = {"settings": self.settings.values(), "text": self.text.values()}
        write_json(
            self.path / SETTINGS_FILE,
            FORMAT_VERSION,
            {**content, "data_fingerprint": self.data_fingerprint},
        )

    def write_sides(self, sides: tuple[Side, Side]) -> None:
        for side, (vocabulary_path, vectors_path) in zip(sides, self._side_files(), strict=True):
            side.vocabulary.write(vocabulary_path)
            if side.vectors is None:
                vectors_path.unlink(missing_ok=True)
            else:
                with replacing(vectors_path) as partial, partial.open("wb") as file:
                    np.save(file, side.vectors)

    def sides(self) -> list[Side]:
        return [
            Side(Vocabulary.read(vocabulary), np.load(vectors) if vectors.exists() else None)
            for vocabulary, vectors in self._side_files()
        ]

    def tokenizer(self) -> Tokenizer:
        return Tokenizer.read(self.path, self.text)

    def _side_files(self) -> list[tuple[Path, Path]]:
        languages = (self.text.src, self.text.tgt)
        return [(self.path / f"vocab.{x}", self.path / f"vectors.{x}.npy") for x in languages]
