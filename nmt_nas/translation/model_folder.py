"""A model folder: settings, vocabularies and tokeniser, beside the checkpoints.

This file loads TensorFlow only to read checkpoints.
"""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nmt_nas import plugins
from nmt_nas.errors import InputError
from nmt_nas.files import read_arrays, write_array
from nmt_nas.formats import Content, Format
from nmt_nas.scores import Scores
from nmt_nas.text import digests
from nmt_nas.text.config import TextConfig
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import Vocabulary
from nmt_nas.training.settings import family_for
from nmt_nas.translation.config import DecodeConfig
from nmt_nas.translation.settings import FAMILIES, TranslationSettings
from nmt_nas.translation.sides import Side

if TYPE_CHECKING:
    from nmt_nas.translation.model import TranslationModel

SETTINGS_FILE = "model.json"


def _to_version_2(content: Content) -> Content:
    """Version 1 had no digests, and kept no more of its history than the data's fingerprint."""
    history = {"data_fingerprint": content.pop("data_fingerprint")}
    return {"binary": "nmt-nas", "plugins": {}, **content, "history": history, "digests": {}}


FORMAT = Format([_to_version_2])


def read_text_settings(path: Path) -> TextConfig:
    """Gives those of a model of any family, having checked its vocabularies and subwords."""
    content = FORMAT.read(path / SETTINGS_FILE, "text", "digests")
    text = TextConfig.from_values(content["text"])
    digests.check_digests(path, text, content["digests"])
    return text


@dataclasses.dataclass(frozen=True)
class History:
    """What a model was trained from. A field that is not known is empty."""

    data_fingerprint: str = ""
    data_dir: str = ""
    longest_source: int = 0  # In tokens, after any cut.
    train_minutes: float = 0.0  # The budget that its steps were worked out from.
    init_from: str = ""  # The parent that it fine-tunes.
    parent_scores: Scores = dataclasses.field(default_factory=dict)  # On this model's dev set.


@dataclasses.dataclass(frozen=True)
class ModelFolder:
    path: Path
    settings: TranslationSettings
    text: TextConfig
    history: History
    digests: Mapping[str, str]  # Of the vocabularies and the subword model, by file name.

    @classmethod
    def open(cls, path: Path, kind: type[TranslationSettings] | None = None) -> Self:
        """Opens a model of the same binary as `kind` or, by default, of any imported family."""
        if not (path / SETTINGS_FILE).is_file():
            command = f"{kind.BINARY} train" if kind else "train"
            raise InputError(f"{path} is not a model folder. Make one with `{command}`.")
        keys = ("binary", "settings", "text", "history", "digests", "plugins")
        content = FORMAT.read(path / SETTINGS_FILE, *keys)
        owner = content["binary"]
        if owner not in FAMILIES or (kind and owner != kind.BINARY):
            raise InputError(f"{path} is a model of {owner}. Use `{owner}` commands on it.")
        plugins.require(content["plugins"], path)
        return cls(
            path,
            family_for(FAMILIES[owner], content["settings"]).from_values(content["settings"]),
            TextConfig.from_values(content["text"]),
            History(**content["history"]),
            content["digests"],
        )

    def write_settings(self) -> None:
        content = {
            "binary": self.settings.BINARY,
            "settings": self.settings.values(),
            "text": self.text.values(),
            "history": dataclasses.asdict(self.history),
            "digests": dict(self.digests),
            "plugins": plugins.origins(self.settings.values()),
        }
        FORMAT.write(self.path / SETTINGS_FILE, content)

    def write_all(self, sides: Sequence[Side], tokenizer: Tokenizer) -> Self:
        """Writes all but checkpoints, and gives the folder with its new digests."""
        if not (self.path / SETTINGS_FILE).exists():
            self.write_settings()  # It marks the folder as ours, in case the rest is cut off.
        self.write_sides(sides)
        tokenizer.write(self.path)
        written = dataclasses.replace(self, digests=digests.file_digests(self.path, self.text))
        written.write_settings()
        return written

    def write_sides(self, sides: Sequence[Side]) -> None:
        for side, language in zip(sides, self._languages, strict=True):
            self._write_vocabulary(side.vocabulary, language)
            if side.vectors is None:
                self._vectors_path(language).unlink(missing_ok=True)
            else:
                write_array(self._vectors_path(language), side.vectors)

    @functools.cached_property
    def sides(self) -> list[Side]:
        digests.check_digests(self.path, self.text, self.digests)
        return self._read_sides()

    def tokenizer(self) -> Tokenizer:
        digests.check_digests(self.path, self.text, self.digests)
        return Tokenizer.read(self.path, self.text)

    def load_model(
        self, settings: TranslationSettings, prefix: Path | None = None
    ) -> "TranslationModel":
        """`settings` may differ from the folder's in how they decode."""
        model = settings.build_model(self.sides)
        self.load_weights(model.named_weights(), settings.decoding, prefix)
        return model

    def load_weights(
        self, variables: Mapping[str, Any], decoding: DecodeConfig, prefix: Path | None = None
    ) -> None:
        """Reads the checkpoint `prefix`, or else those that `decoding` asks for."""
        from nmt_nas.training import checkpoints

        if prefix:
            prefixes = [prefix]
        else:
            count = decoding.average_checkpoints
            prefixes = checkpoints.for_decoding(self.path, self.settings.training, count)
        found = (checkpoints.with_averages(self.read_checkpoint(one)) for one in prefixes)
        checkpoints.assign(variables, checkpoints.mean(found, variables), prefixes[-1])

    def read_checkpoint(self, prefix: Path) -> dict[str, np.ndarray]:
        from nmt_nas.training import checkpoints

        return checkpoints.read(prefix)

    @property
    def _languages(self) -> tuple[str, str]:
        return self.text.src, self.text.tgt

    def _read_sides(self) -> list[Side]:
        sides = []
        for language in self._languages:
            vocabulary = self._read_vocabulary(language)
            sides.append(Side(vocabulary, self._read_vectors(language, vocabulary)))
        return sides

    def _vectors_path(self, language: str) -> Path:
        return self.path / f"vectors.{language}.npy"

    def _read_vectors(self, language: str, vocabulary: Vocabulary) -> np.ndarray | None:
        path = self._vectors_path(language)
        return read_arrays(path) if path.exists() else None

    def _read_vocabulary(self, language: str) -> Vocabulary:
        return Vocabulary.read(self.path / f"vocab.{language}")

    def _write_vocabulary(self, vocabulary: Vocabulary, language: str) -> None:
        vocabulary.write(self.path / f"vocab.{language}")
