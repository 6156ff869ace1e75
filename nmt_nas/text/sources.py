"""The user's parallel text: a file for each language, or one with two columns."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from nmt_nas.errors import InputError
from nmt_nas.text.lines import read_lines, read_pairs, side_path

# As a spreadsheet writes a cell: between quotes, with its own quotes doubled.
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


@dataclasses.dataclass(frozen=True)
class TwoFiles:
    prefix: str
    languages: tuple[str, str]

    @property
    def names(self) -> tuple[Path, Path]:
        source, target = (side_path(Path(self.prefix).expanduser(), x) for x in self.languages)
        return source, target

    def pairs(self) -> Iterator[tuple[str, str]]:
        """One for each line."""
        return read_pairs(*self.names)


@dataclasses.dataclass(frozen=True)
class TwoColumns:
    path: Path
    languages: tuple[str, str]
    quoting: str  # spreadsheet, none, or empty if the user has not said.

    @property
    def names(self) -> tuple[Path, Path]:
        return self.path, self.path

    def pairs(self) -> Iterator[tuple[str, str]]:
        """One for each line. A first row of the language codes sets the order, and is blank."""
        order, has_begun = 1, False
        for number, line in enumerate(read_lines(self.path), start=1):
            cells = self._cells(line, f"{self.path}, line {number}")
            codes = [code.lower() for code in self.languages]
            if not has_begun and sorted(map(str.lower, cells)) == sorted(codes):
                order, cells = 1 if cells[0].lower() == codes[0] else -1, ["", ""]
            has_begun = has_begun or bool(line.strip())
            source, target = cells[::order]
            yield source, target

    def _cells(self, line: str, where: str) -> list[str]:
        cells = [cell.strip() for cell in line.split("\t")]
        if any(cells[2:]) or (len(cells) < 2 and cells[0]):
            found = f"{len(cells)} columns" if len(cells) > 1 else "no tab"
            raise InputError(f"{where} has {found}. It needs a source, one tab, and a target.")
        return [self._unquoted(cell, where) for cell in [*cells, ""][:2]]

    def _unquoted(self, cell: str, where: str) -> str:
        if self.quoting == "none" or not (quoted := _QUOTED.fullmatch(cell)):
            return cell
        if not self.quoting:
            raise InputError(
                f"{where}: {cell[:40]} is in quotes. Add --tsv_quoting=spreadsheet if a program "
                "put them there, or --tsv_quoting=none if they are part of the text."
            )
        return quoted[1].replace('""', '"')
