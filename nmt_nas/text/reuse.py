"""The tokeniser and vocabularies of an earlier folder, for `prepare --tokenizer_from`."""

import dataclasses
from pathlib import Path
from typing import Self

from nmt_nas.errors import InputError
from nmt_nas.formats import Format
from nmt_nas.text.config import TextConfig
from nmt_nas.text.data_folder import SETTINGS_FILE, DataFolder
from nmt_nas.text.digests import check_digests
from nmt_nas.text.languages import language_of
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import Vocabulary

_MODEL_FILE = "model.json"
_MODEL_VERSION = 2  # The latest whose "text" and "digests" are as this module reads them.


@dataclasses.dataclass(frozen=True)
class Reused:
    path: Path
    tokenizer: Tokenizer
    vocabularies: list[Vocabulary]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Reads a model folder or a data folder."""
        if (path / _MODEL_FILE).is_file():
            text = _text_of_model(path)
        elif (path / SETTINGS_FILE).is_file():
            text = DataFolder.open(path).config
        else:
            raise InputError(
                f"--tokenizer_from: {path} has no {_MODEL_FILE} and no {SETTINGS_FILE}. Give a "
                "folder from `train` or `prepare`."
            )
        vocabularies = [Vocabulary.read(path / f"vocab.{suffix}") for suffix in text.suffixes]
        return cls(path, Tokenizer.read(path, text), vocabularies)

    def text_settings(self, given: TextConfig) -> TextConfig:
        """Gives the folder's text settings. A flag may repeat one, but not contradict it."""
        saved = self.tokenizer.config
        known = saved.with_languages().values()
        for name, value in given.values().items():
            if name.endswith("_language"):
                value = language_of(value)
            if value and value != known[name]:
                raise InputError(
                    f"--{name}={value} does not fit --tokenizer_from: {self.path} was made with "
                    f"--{name}={known[name]}. Leave the flag out."
                )
        return saved


def _text_of_model(path: Path) -> TextConfig:
    content = Format([dict]).read(path / _MODEL_FILE, "text")
    if not isinstance(content["text"], dict):
        raise InputError(f"{path / _MODEL_FILE} is damaged: it lacks 'text'.")
    text = TextConfig.from_values(content["text"])
    check_digests(path, text, content.get("digests"))
    return text
