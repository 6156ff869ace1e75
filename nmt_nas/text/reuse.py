"""The tokeniser and vocabularies of an earlier folder, for `prepare --tokenizer_from`."""

import dataclasses
from pathlib import Path
from typing import Self

from nmt_nas.errors import InputError
from nmt_nas.text.config import TextConfig
from nmt_nas.text.languages import language_of
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import Vocabulary


@dataclasses.dataclass(frozen=True)
class Reused:
    path: Path
    tokenizer: Tokenizer
    vocabularies: list[Vocabulary]

    @classmethod
    def read(cls, path: Path, text: TextConfig) -> Self:
        """Reads a model folder or a data folder, whose text settings are `text`."""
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
