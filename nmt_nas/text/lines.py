"""The one way to read text: UTF-8 lines that end at a newline and nowhere else."""

import contextlib
import gzip
import io
import itertools
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from nmt_nas.errors import InputError

BYTE_ORDER_MARK = "\ufeff"  # Joining or pasting files together leaves these inside the text.
MAX_LINE_BYTES = 2**20
_CHUNK_BYTES = 2**18


def line_groups(stream: io.BufferedIOBase, name: object) -> Iterator[list[str]]:
    """The lines that have arrived, a group at a time: many from a file, one from a prompt."""
    lines_read, unfinished = 0, b""
    while (chunk := stream.read1(_CHUNK_BYTES)) or unfinished:
        if not chunk and not lines_read and b"\r" in unfinished.strip():
            raise InputError(f"{name} ends its lines with CR alone. Save it with LF or CRLF.")
        *lines, unfinished = (unfinished + (chunk or b"\n")).split(b"\n")
        group = []
        for number, line in enumerate(lines, start=lines_read + 1):
            try:
                group.append(line.decode("utf-8-sig" if number == 1 else "utf-8").rstrip("\r"))
            except UnicodeDecodeError:
                raise InputError(f"{name}, line {number}: not UTF-8. Save it as UTF-8.") from None
        lines_read += len(group)
        if len(unfinished) > MAX_LINE_BYTES:
            raise InputError(f"{name}, line {lines_read + 1}: over {MAX_LINE_BYTES:,} bytes long.")
        if group:
            yield group


@contextlib.contextmanager
def _open(path: Path) -> Iterator[io.BufferedIOBase]:
    """A name that ends in .gz is decompressed."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from None


def read_line_groups(path: Path) -> Iterator[list[str]]:
    with _open(path) as stream:
        yield from line_groups(stream, path)


def read_text(path: Path | None) -> str:
    """A whole document, whose lines may be of any length. No path means standard input."""
    with contextlib.ExitStack() as stack:
        content = stack.enter_context(_open(path)).read() if path else sys.stdin.buffer.read()
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        where = f"{path or 'standard input'}, line {content.count(10, 0, error.start) + 1}"
        raise InputError(f"{where}: not UTF-8. Save it as UTF-8.") from None


def read_lines(path: Path) -> Iterator[str]:
    return itertools.chain.from_iterable(read_line_groups(path))


def side_path(prefix: str | Path, language: str) -> Path:
    """<prefix>.<language>, or its .gz if only that exists."""
    plain, packed = Path(f"{prefix}.{language}"), Path(f"{prefix}.{language}.gz")
    return packed if packed.exists() and not plain.exists() else plain


def pair_lines(
    first: Iterable[str], second: Iterable[str], names: tuple[object, object]
) -> Iterator[tuple[str, str]]:
    """Pairs lines by position. Blank lines at the end may differ in number; others may not."""
    counts, unpaired = [0, 0], False
    for number, pair in enumerate(itertools.zip_longest(first, second), start=1):
        for side, line in enumerate(pair):
            counts[side] = number if line and not is_blank(line) else counts[side]
        if None not in pair:
            yield pair
        unpaired = unpaired or (None in pair and number in counts)
    if unpaired:
        raise InputError(
            f"{names[0]} has {counts[0]} lines and {names[1]} has {counts[1]}. "
            "They must match line for line."
        )


def read_pairs(first: Path, second: Path) -> Iterator[tuple[str, str]]:
    return pair_lines(read_lines(first), read_lines(second), (first, second))


def is_blank(line: str) -> bool:
    return not line.replace(BYTE_ORDER_MARK, "").strip()


def split_tokens(line: str) -> list[str]:
    """Splits on the ASCII space alone, as the tutorial does."""
    return [token for token in line.split(" ") if token]
