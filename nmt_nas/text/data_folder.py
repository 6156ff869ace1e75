"""A data folder: each split as tokens and as raw text, the vocabularies, subwords and data.json."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from nmt_nas.errors import InputError
from nmt_nas.files import digest_of
from nmt_nas.formats import Content, Format
from nmt_nas.text import subwords
from nmt_nas.text.config import SOURCE, TARGET, TextConfig
from nmt_nas.text.digests import check_digests, damaged
from nmt_nas.text.lines import read_lines, read_pairs, split_tokens
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import SPECIAL_TOKENS, Vocabulary

SETTINGS_FILE = "data.json"


def _to_version_2(content: Content) -> Content:
    """Version 1 kept no raw text, and no digests."""
    return {**content, "has_raw_text": False, "digests": {}}


FORMAT = Format([_to_version_2])


def read_settings_file(folder: Path) -> dict[str, Any]:
    """Reads the data.json of any version, as one of the present version."""
    path = folder / SETTINGS_FILE
    if not path.is_file():
        raise InputError(f"{folder} is not a data folder. Make one with `nmt-nas prepare`.")
    content = FORMAT.read(path)
    for key, kind in (("settings", dict), ("has_raw_text", bool), ("digests", dict)):
        if not isinstance(content.get(key), kind):
            raise InputError(f"{path} is damaged: it lacks {key!r}.")
    return content


@dataclasses.dataclass(frozen=True)
class DataFolder:
    path: Path
    config: TextConfig
    has_raw_text: bool = False

    @classmethod
    def open(cls, path: Path) -> Self:
        """Opens a finished folder, and checks its vocabularies and subword models."""
        content = read_settings_file(path)
        config = TextConfig.from_values(content["settings"])
        folder = cls(path.resolve(), config, content["has_raw_text"])
        check_digests(folder.path, config, content["digests"])
        if not content["digests"]:
            _check_against_summary(folder, content)
        return folder

    def files(self, name: str) -> tuple[Path, Path]:
        """Gives the source's and the target's file of a split's tokens, or of "vocab"."""
        return self.path / f"{name}.{self.config.src}", self.path / f"{name}.{self.config.tgt}"

    def raw_files(self, split: str) -> tuple[Path, Path]:
        return self.files(f"raw.{split}")

    def pairs(self, split: str) -> Iterator[tuple[str, str]]:
        """Yields a split's pairs, as tokens separated by spaces."""
        return read_pairs(*self.files(split))

    def raw_pairs(self, split: str) -> Iterator[tuple[str, str]]:
        """Yields the same pairs as the user gave them, with composed accents and tidy spaces.

        A folder without raw text gives its tokens decoded, which may differ from what was given.
        """
        if self.has_raw_text:
            yield from self._stored_raw_pairs(split)
            return
        tokenizer = self.tokenizer()
        for source, target in self.pairs(split):
            yield (
                tokenizer.decode(split_tokens(source), SOURCE),
                tokenizer.decode(split_tokens(target), TARGET),
            )

    def _stored_raw_pairs(self, split: str) -> Iterator[tuple[str, str]]:
        raw_files = self.raw_files(split)
        tokens_file = self.files(split)[SOURCE]
        if _count_lines(raw_files[SOURCE]) != _count_lines(tokens_file):
            raise InputError(
                f"{self.path} is damaged: {raw_files[SOURCE].name} and {tokens_file.name} do not "
                "match line for line."
            )
        return read_pairs(*raw_files)

    def tokenizer(self) -> Tokenizer:
        return Tokenizer.read(self.path, self.config)

    def vocabularies(self) -> list[Vocabulary]:
        return [Vocabulary.read(path) for path in self.files("vocab")]

    def fingerprint(self) -> str:
        """Gives a digest of the tokens that training reads. The test set is no part of it."""
        return digest_of([*self.files("train"), *self.files("dev"), *self.files("vocab")])

    def test_fingerprint(self) -> str:
        if not all(map(Path.exists, self.files("test"))):
            raise InputError(
                f"{self.path} has no test set. Prepare a new --data_dir from the same files, with "
                "--test_prefix or --test_size."
            )
        return digest_of(self.files("test"))


def _count_lines(path: Path) -> int:
    return sum(1 for line in read_lines(path) if line)


def _check_against_summary(folder: DataFolder, content: dict[str, Any]) -> None:
    """Catches a file of version 1 that is cut at the end of a line."""
    sizes = content.get("summary", {}).get("vocab_size", {})
    for suffix, path in zip(folder.config.suffixes, folder.files("vocab"), strict=True):
        if len(list(read_lines(path))) < sizes.get(suffix, 0):
            raise damaged(path)
    if folder.config.subword_option == "bpe" and not content["settings"].get("vocab_prefix"):
        tokenizer = folder.tokenizer()
        if not _merges_make(tokenizer.subword_model, folder.vocabularies()[SOURCE]):
            raise damaged(folder.path / tokenizer.file_names[0])


def _merges_make(model: bytes, vocabulary: Vocabulary) -> bool:
    """Tells whether every token is one character, or the result of some merge."""
    made = {merge.replace(" ", "").removesuffix("</w>") for merge in subwords.bpe_merges(model)}
    for token in vocabulary.tokens[len(SPECIAL_TOKENS) :]:
        readings = (token, token.removesuffix("@@"))
        if not any(len(symbol) == 1 or symbol in made for symbol in readings):
            return False
    return True
