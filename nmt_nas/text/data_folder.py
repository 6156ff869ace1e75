"""A data folder: {train,dev,test,vocab}.<language>, the subword model, and data.json."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from nmt_nas.errors import InputError
from nmt_nas.files import digest_of, read_json
from nmt_nas.text.config import TextConfig
from nmt_nas.text.lines import read_pairs
from nmt_nas.text.vocabulary import Vocabulary

SETTINGS_FILE = "data.json"
FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class DataFolder:
    path: Path
    config: TextConfig

    @classmethod
    def open(cls, path: Path) -> Self:
        if not (path / SETTINGS_FILE).is_file():
            raise InputError(f"{path} is not a data folder. Make one with `nmt-nas prepare`.")
        content = read_json(path / SETTINGS_FILE, FORMAT_VERSION, "settings")
        return cls(path.resolve(), TextConfig.from_values(content["settings"]))

    def files(self, name: str) -> tuple[Path, Path]:
        return self.path / f"{name}.{self.config.src}", self.path / f"{name}.{self.config.tgt}"

    def pairs(self, split: str) -> Iterator[tuple[str, str]]:
        return read_pairs(*self.files(split))

    def vocabularies(self) -> list[Vocabulary]:
        return [Vocabulary.read(path) for path in self.files("vocab")]

    def fingerprint(self) -> str:
        """A digest of what training reads. The test set is no part of it."""
        return digest_of([*self.files("train"), *self.files("dev"), *self.files("vocab")])

    def test_fingerprint(self) -> str:
        if not all(map(Path.exists, self.files("test"))):
            raise InputError(
                f"{self.path} has no test set. Prepare a new --data_dir from the same files, with "
                "--test_prefix or --test_size."
            )
        return digest_of(self.files("test"))
