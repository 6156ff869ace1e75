"""Parallel text as records with named fields: JSON lines, and TMX translation memories."""

import abc
import dataclasses
import functools
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from nmt_nas.errors import InputError
from nmt_nas.text.columns import Columns
from nmt_nas.text.file_kinds import describe_other_kind
from nmt_nas.text.lines import BYTE_ORDER_MARK, MAX_LINE_BYTES, is_blank, open_bytes, read_lines

Record = dict[str, Any]  # By the field's name, in lower case.
_MOST_FIELDS = 1000
_MOST_UNIT_BYTES = 8 * MAX_LINE_BYTES
_XML_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_NATIVE_CODES = {"bpt", "ept", "it", "ph", "ut"}  # These hold a document's markup, not its text.


@dataclasses.dataclass(frozen=True)
class Records(abc.ABC):
    """Each record holds a pair. One that lacks a wanted field has an empty side."""

    path: Path
    columns: Columns

    @abc.abstractmethod
    def records(self) -> Iterator[tuple[str, Record]]:
        """Yields each record, after its place in the file for a message."""

    def pairs(self) -> Iterator[tuple[str, str]]:
        source, target = self._fields
        for where, record in self.records():
            yield _text(record, source, where), _text(record, target, where)

    @functools.cached_property
    def _fields(self) -> tuple[str, str]:
        """Chooses among the fields of all records, since the first may lack a language."""
        seen: dict[str, None] = {}
        for where, record in self.records():
            seen.update(dict.fromkeys(record))
            if len(seen) > _MOST_FIELDS:
                raise InputError(f"{where}: the file has over {_MOST_FIELDS:,} different fields.")
        names = list(seen)
        if not names:
            raise InputError(f"{self.path} has no text.")
        found = self.columns.find(names, self.path)
        if not found:
            raise self.columns.not_found(names, self.path)
        return names[found[0]], names[found[1]]


def _text(record: Record, field: str, where: str) -> str:
    value = record.get(field)
    if value is None:
        return ""
    if not isinstance(value, str):
        raise InputError(f"{where}: {field!r} is not text.")
    try:
        size = len(value.encode())
    except UnicodeEncodeError:
        raise InputError(f"{where}: {field!r} holds half of a character.") from None
    if size > MAX_LINE_BYTES:
        raise InputError(f"{where}: {field!r} is over {MAX_LINE_BYTES:,} bytes long.")
    return value


class JsonLines(Records):
    """Each line is an object. In {"translation": {"de": ...}}, the field is translation.de."""

    # A sentence such as 1984 may have been written as a number, and a missing one as NaN.
    _DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)

    def records(self) -> Iterator[tuple[str, Record]]:
        for number, line in enumerate(read_lines(self.path), start=1):
            if not is_blank(line):
                where = f"{self.path}, line {number}"
                yield where, _flattened(self._parse(line, where))

    def _parse(self, line: str, where: str) -> dict[str, Any]:
        line = line.replace(BYTE_ORDER_MARK, "").strip()
        advice = 'Each line must be one object, such as {"translation": {"de": "Ja", "en": "Yes"}}.'
        if line.startswith("[") or line == "{":
            raise InputError(f"{where} starts a JSON array or document, not JSON lines. {advice}")
        try:
            found = self._DECODER.decode(line)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "nested too deeply")
            raise InputError(f"{where} is not JSON ({reason}). {advice}") from None
        if not isinstance(found, dict):
            raise InputError(f"{where} is not an object. {advice}")
        return found


def _flattened(content: dict[str, Any]) -> Record:
    record = {}
    for name, value in content.items():
        if isinstance(value, dict):
            record.update({f"{name}.{inner}": text for inner, text in value.items()})
        else:
            record[name] = value
    return {name.strip().lower(): value for name, value in record.items()}


class Tmx(Records):
    """Each translation unit is a record, with a field for each language tag."""

    def records(self) -> Iterator[tuple[str, Record]]:
        import defusedxml

        try:
            with open_bytes(self.path) as stream:
                for number, unit in enumerate(self._units(stream), start=1):
                    yield f"{self.path}, unit {number}", _variants(unit)
        except InputError:
            raise
        except defusedxml.DefusedXmlException:
            raise InputError(f"{self.path} declares XML entities, which are refused.") from None
        except (ParseError, ValueError, LookupError) as error:  # The last two are of encodings.
            raise self._unreadable(error) from None

    def _units(self, stream: io.BufferedIOBase) -> Iterator[Element]:
        """Yields each <tu>, and then forgets it, so that a file of any size fits in memory."""
        from defusedxml.ElementTree import iterparse

        metered = _Metered(stream, self.path)
        parents: list[Element] = []
        for event, element in iterparse(metered, events=("start", "end")):
            if event == "start":
                element.tag = element.tag.rpartition("}")[2].lower()
                if not parents and element.tag != "tmx":
                    raise InputError(f"{self.path} is XML of the kind <{element.tag}>, not TMX.")
                parents.append(element)
                continue
            parents.pop()
            if element.tag == "tu":
                yield element
                parents[-1].remove(element)
                metered.bytes_read = 0

    def _unreadable(self, error: Exception) -> InputError:
        with open_bytes(self.path) as stream:
            head = stream.read(2**13)
        description = describe_other_kind(head)
        if description and not description.startswith("UTF-16"):  # XML may be in UTF-16.
            return InputError(f"{self.path} is {description}")
        return InputError(f"{self.path} is not well-formed TMX: {error}.")


@dataclasses.dataclass
class _Metered:
    """This stream refuses to give more than one unit can need, until its count is reset."""

    stream: io.BufferedIOBase
    path: Path
    bytes_read: int = 0

    def read(self, size: int) -> bytes:
        # Larger reads as a unit grows: the parser scans an unfinished tag again at each one.
        chunk = self.stream.read(max(size, self.bytes_read // 4))
        self.bytes_read += len(chunk)
        if self.bytes_read > _MOST_UNIT_BYTES:
            raise InputError(f"{self.path} has a unit of over {_MOST_UNIT_BYTES:,} bytes.")
        return chunk


def _variants(unit: Element) -> Record:
    """Gives a unit's text in each language. Of two variants in one language, the first counts."""
    record: Record = {}
    for variant in unit.findall("tuv"):
        tag = variant.get(_XML_LANGUAGE) or variant.get("lang") or ""
        segment = variant.find("seg")
        if segment is not None:
            record.setdefault(tag.strip().lower().replace("_", "-"), _segment_text(segment))
    return record


def _segment_text(segment: Element) -> str:
    for code in [element for element in segment.iter() if element.tag in _NATIVE_CODES]:
        code.text = ""
        del code[:]
    return "".join(segment.itertext())
