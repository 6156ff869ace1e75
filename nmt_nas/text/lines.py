"""The one way to read text: UTF-8 lines that end at a newline and nowhere else."""

import bz2
import contextlib
import gzip
import io
import itertools
import lzma
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from nmt_nas.errors import InputError
from nmt_nas.text.file_kinds import describe_other_kind

BYTE_ORDER_MARK = "\ufeff"  # Joining or pasting files together leaves these inside the text.
MAX_LINE_BYTES = 2**20
_CHUNK_BYTES = 2**18
_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def line_groups(stream: io.BufferedIOBase, name: object) -> Iterator[list[str]]:
    """Yields the lines that have arrived, in groups: many from a file, one from a prompt."""
    head = stream.read1(_CHUNK_BYTES)
    if b"\0" in head:
        _refuse_other_kind(head, name)
    lines_read = 0
    unfinished = b""
    chunk = head
    while chunk:
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        group = _decode_lines(lines, lines_read, head, name)
        lines_read += len(group)
        if len(unfinished) > MAX_LINE_BYTES:
            raise InputError(f"{name}, line {lines_read + 1}: over {MAX_LINE_BYTES:,} bytes long.")
        if group:
            yield group
        chunk = stream.read1(_CHUNK_BYTES)
    if unfinished:
        group = _decode_lines([unfinished], lines_read, head, name)
        if not lines_read and b"\r" in unfinished.strip():
            raise InputError(f"{name} ends its lines with CR alone. Save it with LF or CRLF.")
        yield group


def _decode_lines(lines: list[bytes], lines_read: int, head: bytes, name: object) -> list[str]:
    decoded = []
    for number, line in enumerate(lines, start=lines_read + 1):
        try:
            decoded.append(line.decode("utf-8-sig" if number == 1 else "utf-8").rstrip("\r"))
        except UnicodeDecodeError:
            _refuse_other_kind(head, name)
            raise _not_utf8(name, number) from None
    return decoded


def _refuse_other_kind(head: bytes, name: object) -> None:
    description = describe_other_kind(head)
    if description:
        raise InputError(f"{name} is {description}") from None


def _not_utf8(name: object, line_number: int) -> InputError:
    return InputError(f"{name}, line {line_number}: not UTF-8. Save it as UTF-8.")


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedIOBase]:
    """Opens a file, and decompresses it if its name ends in .gz, .bz2 or .xz."""
    opener = _DECOMPRESSORS.get(path.suffix.lower(), open)
    try:
        with opener(path, "rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from None


def format_suffix(path: Path) -> str:
    """Gives the suffix of what a file holds, in lower case: .tsv for pairs.TSV.gz."""
    if path.suffix.lower() in _DECOMPRESSORS:
        path = Path(path.stem)
    return path.suffix.lower()


def read_line_groups(path: Path) -> Iterator[list[str]]:
    with open_bytes(path) as stream:
        yield from line_groups(stream, path)


def read_text(path: Path | None) -> str:
    """Reads a whole document, whose lines may be of any length. No path means standard input."""
    name = path or "standard input"
    if path:
        with open_bytes(path) as stream:
            content = stream.read()
    else:
        content = sys.stdin.buffer.read()
    head = content[:_CHUNK_BYTES]
    if b"\0" in head:
        _refuse_other_kind(head, name)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        _refuse_other_kind(head, name)
        raise _not_utf8(name, content.count(b"\n", 0, error.start) + 1) from None


def read_lines(path: Path) -> Iterator[str]:
    return itertools.chain.from_iterable(read_line_groups(path))


def side_path(prefix: str | Path, language: str) -> Path:
    """Gives <prefix>.<language>, or its compressed form if only that exists."""
    options = [Path(f"{prefix}.{language}{suffix}") for suffix in ("", *_DECOMPRESSORS)]
    return next(filter(Path.exists, options), options[0])


def pair_lines(
    first: Iterable[str], second: Iterable[str], names: tuple[object, object]
) -> Iterator[tuple[str, str]]:
    """Pairs lines by position. Blank lines at the end may differ in number; others may not."""
    counts = [0, 0]  # Of each side's lines, up to the last that has text.
    paired = 0
    for number, pair in enumerate(itertools.zip_longest(first, second), start=1):
        for side, line in enumerate(pair):
            if line and not is_blank(line):
                counts[side] = number
        if None not in pair:
            paired = number
            yield pair
    if max(counts) > paired:
        raise InputError(
            f"{names[0]} has {counts[0]} lines and {names[1]} has {counts[1]}. "
            "They must match line for line."
        )


def read_pairs(first: Path, second: Path) -> Iterator[tuple[str, str]]:
    return pair_lines(read_lines(first), read_lines(second), (first, second))


def is_blank(line: str) -> bool:
    return not line.replace(BYTE_ORDER_MARK, "").strip()


def normalize(line: str) -> str:
    """Composes accents, and turns every run of white space into one space."""
    return " ".join(unicodedata.normalize("NFC", line.replace(BYTE_ORDER_MARK, "")).split())


def split_tokens(line: str) -> list[str]:
    """Splits on the ASCII space alone, as the tutorial does."""
    return [token for token in line.split(" ") if token]
