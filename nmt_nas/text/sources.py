"""The user's parallel text: a file for each language, or one file that holds both."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from nmt_nas.errors import InputError
from nmt_nas.text.columns import Columns
from nmt_nas.text.config import TextConfig
from nmt_nas.text.lines import format_suffix, read_lines, read_pairs, side_path
from nmt_nas.text.prepare_config import PrepareConfig
from nmt_nas.text.records import JsonLines, Tmx
from nmt_nas.text.tables import CommaSeparated, TabSeparated

_OTHER_TEXT_FORMATS = {
    ".xlf": "XLIFF",
    ".xliff": "XLIFF",
    ".sdlxliff": "XLIFF",
    ".po": "a gettext catalogue",
    ".srt": "a subtitle file",
    ".sgm": "SGML",
    ".html": "HTML",
    ".yaml": "YAML",
}


class Source(Protocol):
    def pairs(self) -> Iterator[tuple[str, str]]:
        """Reads the pairs from the start, the same ones each time."""


@dataclasses.dataclass(frozen=True)
class TwoFiles:
    source: Path
    target: Path

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Yields a pair for each line."""
        return read_pairs(self.source, self.target)


def training_source(text: TextConfig, config: PrepareConfig) -> Source:
    if config.train_prefix:
        return two_files(config.train_prefix, text)
    columns = Columns.parse(config.columns, text)
    if config.tsv_file:
        return TabSeparated(Path(config.tsv_file).expanduser(), columns, config.tsv_quoting)
    return _corpus_file(Path(config.corpus_file).expanduser(), columns, config)


def two_files(prefix: str, text: TextConfig) -> TwoFiles:
    return TwoFiles(*(side_path(Path(prefix).expanduser(), suffix) for suffix in text.suffixes))


def _corpus_file(path: Path, columns: Columns, config: PrepareConfig) -> Source:
    """Chooses the reader by the file's name."""
    suffix = format_suffix(path)
    if suffix in (".tsv", ".tab", ".txt"):
        if config.tsv_quoting == "spreadsheet":
            return CommaSeparated(path, columns, "\t")
        return TabSeparated(path, columns, config.tsv_quoting)
    if suffix == ".csv":
        return CommaSeparated(path, columns, config.csv_delimiter)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return JsonLines(path, columns)
    if suffix in (".tmx", ".xml"):
        return Tmx(path, columns)
    next(read_lines(path), "")  # This names a missing file, and a kind that is not text.
    kind = _OTHER_TEXT_FORMATS.get(suffix, "of a kind that its name does not tell")
    raise InputError(
        f"{path} is {kind}. --corpus_file reads files whose names end in .tsv, .csv, .jsonl or "
        ".tmx, with or without .gz, .bz2 or .xz."
    )
