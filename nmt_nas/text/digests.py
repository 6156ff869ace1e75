"""Tells whether a folder's vocabularies and subword models are those that it was made with."""

import codecs
import hashlib
from collections.abc import Mapping
from pathlib import Path

from nmt_nas.errors import InputError
from nmt_nas.text.config import TextConfig
from nmt_nas.text.tokenizer import Tokenizer, subword_paths
from nmt_nas.text.vocabulary import SPECIAL_TOKENS, Vocabulary


def file_digests(folder: Path, config: TextConfig) -> dict[str, str]:
    """Gives a digest of each vocabulary and subword file, by the file's name.

    In the text files, line ends, a byte-order mark and blank last lines make no difference.
    """
    paths = [*_vocabulary_paths(folder, config), *subword_paths(folder, config)]
    return {path.name: _digest(path, config) for path in paths}


def check_digests(folder: Path, config: TextConfig, stored: Mapping[str, str] | None) -> None:
    """Refuses a file that differs from what `file_digests` saw.

    A folder of version 1 has no digests. Its files are refused only if they are plainly not whole.
    """
    if not stored:
        _check_whole(folder, config)
        return
    if not isinstance(stored, Mapping):
        raise InputError(f"{folder} is damaged: its digests cannot be read.")
    for path in [*_vocabulary_paths(folder, config), *subword_paths(folder, config)]:
        if not path.is_file():
            raise InputError(f"{folder} is damaged: it lacks {path.name}.")
        if _digest(path, config) != stored.get(path.name):
            raise damaged(path)


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or is not the one that {path.parent} was made with.")


def _vocabulary_paths(folder: Path, config: TextConfig) -> list[Path]:
    return [folder / f"vocab.{suffix}" for suffix in config.suffixes]


def _is_text(path: Path, config: TextConfig) -> bool:
    return config.subword_option != "spm" or path.name.startswith("vocab.")


def _digest(path: Path, config: TextConfig) -> str:
    content = path.read_bytes()
    if _is_text(path, config):
        lines = content.removeprefix(codecs.BOM_UTF8).rstrip().split(b"\n")
        content = b"\n".join(line.strip(b" \t\r") for line in lines)
    return hashlib.sha256(content).hexdigest()


def _check_whole(folder: Path, config: TextConfig) -> None:
    """Every text file that we write ends in a newline, which a cut file is unlikely to."""
    vocabularies = _vocabulary_paths(folder, config)
    for path in [*vocabularies, *subword_paths(folder, config)]:
        if not path.is_file():
            raise InputError(f"{folder} is damaged: it lacks {path.name}.")
        if _is_text(path, config) and not path.read_bytes().endswith(b"\n"):
            raise damaged(path)
    for path in vocabularies:
        if len(Vocabulary.read(path, check_special_token=False)) < len(SPECIAL_TOKENS):
            raise damaged(path)
    Tokenizer.read(folder, config)
