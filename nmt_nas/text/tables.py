"""Parallel text as the rows of a TSV or CSV file."""

import abc
import collections
import csv
import dataclasses
import functools
import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from nmt_nas.errors import InputError
from nmt_nas.text.columns import Columns, Indices
from nmt_nas.text.lines import BYTE_ORDER_MARK, MAX_LINE_BYTES, read_lines

_log = logging.getLogger(__name__)
_HEADER_ROWS = 10  # A header is one of this many first rows, since a title may stand above it.
_SAMPLE_ROWS = 100
_DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
_DECLARED_DELIMITER = re.compile(r"sep=(.)\s*", re.IGNORECASE)  # Excel's own first line.
# As a spreadsheet writes a cell: between quotes, with its own quotes doubled.
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


class Row(NamedTuple):
    line: int  # The number of the line on which it starts.
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells, up to the last that has text."""
        return max(number for number, cell in enumerate(self.cells, start=1) if cell)


class Layout(NamedTuple):
    columns: Indices
    width: int  # A row with text beyond this many cells has been split in the wrong places.
    header: Row | None = None


@dataclasses.dataclass(frozen=True)
class Table(abc.ABC):
    """A table has a row for each pair, and perhaps a header that says which column is which."""

    path: Path
    columns: Columns

    @property
    @abc.abstractmethod
    def delimiter(self) -> str: ...

    @abc.abstractmethod
    def rows(self) -> Iterator[Row]:
        """Yields the rows that have any text."""

    def pairs(self) -> Iterator[tuple[str, str]]:
        layout = self._layout
        header = layout.header
        for row in self.rows():
            if header and (row.line <= header.line or self._repeats(header, row)):
                continue
            self._check_shape(row, layout)
            source, target = (row.cells[index] for index in layout.columns)
            yield source, target

    def _repeats(self, header: Row, row: Row) -> bool:
        """Files that were joined together have a header each."""
        if sorted(row.cells) != sorted(header.cells):
            return False
        if row.cells != header.cells:
            raise InputError(f"{self._where(row)} is a second header, in another order.")
        return True

    @functools.cached_property
    def _layout(self) -> Layout:
        top = list(itertools.islice(self.rows(), _HEADER_ROWS))
        if not top:
            raise InputError(f"{self.path} has no text.")
        for position, row in enumerate(top):
            columns = self._columns_under(row)
            if columns:
                self._note_rows_above(top[:position])
                return Layout(columns, max(row.width, max(columns) + 1), row)
        first = next((row for row in top if row.width > 1), top[0])
        is_header = self.columns.is_other_header(first.cells)
        numbers = self.columns.numbers
        if numbers:
            width = max(max(numbers) + 1, *(row.width for row in top))
            return Layout(numbers, width, first if is_header else None)
        if is_header or self.columns.given:
            raise self.columns.not_found(first.cells, self._where(first))
        _log.info(
            "%s has no header that names the languages, so its columns are read as %s, %s.",
            self.path,
            *self.columns.text.suffixes,
        )
        return Layout((0, 1), 2)

    def _columns_under(self, row: Row) -> Indices | None:
        """Gives the wanted columns if this row is the header."""
        numbers = self.columns.numbers
        if not numbers:
            return self.columns.find(row.cells, self._where(row))
        chosen = [row.cells[index] for index in numbers if index < len(row.cells)]
        order = self.columns.find_by_language(chosen, self._where(row))
        if order == (1, 0):
            _log.warning(
                "%s: by this header, --columns has the languages the wrong way round.",
                self._where(row),
            )
        return numbers if order else None

    def _note_rows_above(self, rows: list[Row]) -> None:
        for row in rows:
            level = logging.WARNING if row.width > 1 else logging.INFO
            _log.log(level, "%s is above the header, and is left out.", self._where(row))

    def _check_shape(self, row: Row, layout: Layout) -> None:
        delimiter = _DELIMITERS.get(self.delimiter, repr(self.delimiter))
        if len(row.cells) == 1:
            raise InputError(
                f"{self._where(row)} has no {delimiter}. "
                f"It needs a source, one {delimiter}, and a target."
            )
        if len(row.cells) <= max(layout.columns):
            raise InputError(
                f"{self._where(row)} has {len(row.cells)} columns, "
                f"so none with the number {max(layout.columns) + 1}."
            )
        if any(row.cells[layout.width :]):
            advice = f"Look for a stray {delimiter} in it"
            if not layout.header and not self.columns.given:
                advice += ", or choose two columns, as in --columns=1,2"
            raise InputError(
                f"{self._where(row)} has {row.width} columns, not {layout.width}. {advice}."
            )

    def _where(self, row: Row) -> str:
        return f"{self.path}, line {row.line}"

    def _parse(self, lines: Iterable[str], advice: str = "", **dialect: Any) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
        # To the csv module a lone CR would end the row. Here it is white space.
        tidy = (line.replace(BYTE_ORDER_MARK, "").replace("\r", " ").rstrip(" ") for line in lines)
        reader = csv.reader((f"{line}\n" for line in tidy), strict=True, **dialect)
        start = 1
        try:
            for cells in reader:
                row = Row(start, [cell.strip() for cell in cells])
                start = reader.line_num + 1
                if any(row.cells):
                    yield row
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {start}: the quotes do not enclose a whole cell ({error}). "
                f"{advice}"
            ) from None


@dataclasses.dataclass(frozen=True)
class TabSeparated(Table):
    """Each line is a row. A cell in quotes is ambiguous, since most such files quote nothing."""

    quoting: str  # spreadsheet, none, or empty if the user has not said.

    @property
    def delimiter(self) -> str:
        return "\t"

    def rows(self) -> Iterator[Row]:
        for row in self._parse(read_lines(self.path), delimiter="\t", quoting=csv.QUOTE_NONE):
            cells = [self._unquoted(cell, row) for cell in row.cells]
            if any(cells):
                yield Row(row.line, cells)

    def _unquoted(self, cell: str, row: Row) -> str:
        quoted = _QUOTED.fullmatch(cell)
        if not quoted or self.quoting == "none":
            return cell
        if not self.quoting:
            raise InputError(
                f"{self._where(row)}: {cell[:40]} is in quotes. Add --tsv_quoting=spreadsheet if a "
                "program put them there, or --tsv_quoting=none if they are part of the text."
            )
        return quoted[1].replace('""', '"')


class Version1TabSeparated(TabSeparated):
    """Reads a file as for a folder of version 1, whose only header is a first row of suffixes."""

    @functools.cached_property
    def _layout(self) -> Layout:
        source, target = (suffix.lower() for suffix in self.columns.text.suffixes)
        for first in itertools.islice(self.rows(), 1):
            names = [cell.lower() for cell in first.cells[:2]]
            if sorted(names) == sorted([source, target]):
                return Layout((names.index(source), names.index(target)), 2, first)
        return Layout((0, 1), 2)

    def _repeats(self, header: Row, row: Row) -> bool:
        return False


@dataclasses.dataclass(frozen=True)
class CommaSeparated(Table):
    """Cells are quoted as a spreadsheet quotes them, and may then hold delimiters and newlines."""

    given_delimiter: str = ""

    @functools.cached_property
    def delimiter(self) -> str:
        declared = _DECLARED_DELIMITER.fullmatch(next(read_lines(self.path), ""))
        if self.given_delimiter:
            return self.given_delimiter
        if declared:
            return declared[1]
        fits = {delimiter: self._fit(delimiter) for delimiter in _DELIMITERS}
        best, second = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
        if fits[best] == fits[second] > 0:
            raise InputError(
                f"The cells of {self.path} could be separated by a {_DELIMITERS[best]} or by a "
                f"{_DELIMITERS[second]}. Say which, as in --csv_delimiter='{second}'."
            )
        return best

    def _fit(self, delimiter: str) -> int:
        """Counts the first rows that the delimiter splits alike. A header outweighs them all."""
        widths = collections.Counter[int]()
        by_name = Columns(self.columns.text) if self.columns.numbers else self.columns
        try:
            for row in itertools.islice(self._rows_between(delimiter), _SAMPLE_ROWS):
                if len(row.cells) > 1:
                    widths[len(row.cells)] += 1
                    if widths.total() == 1 and by_name.find(row.cells, self.path):
                        return _SAMPLE_ROWS + 1
        except InputError:  # With the right delimiter, reading the pairs reports it again.
            pass
        return max(widths.values(), default=0)

    def rows(self) -> Iterator[Row]:
        return self._rows_between(self.delimiter)

    def _rows_between(self, delimiter: str) -> Iterator[Row]:
        lines = read_lines(self.path)
        first = next(lines, "")
        if _DECLARED_DELIMITER.fullmatch(first):
            first = ""
        return self._parse(
            itertools.chain([first], lines),
            'Put the whole cell in quotes, and write each " in it as "".',
            delimiter=delimiter,
            skipinitialspace=True,
        )
