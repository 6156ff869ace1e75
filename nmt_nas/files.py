"""Files that we write: each appears whole or not at all."""

import contextlib
import csv
import errno
import hashlib
import io
import os
import sys
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from nmt_nas.errors import InputError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which replaces `path` only if the block succeeds."""
    if path.exists() and not path.is_file():  # A pipe or a device, such as /dev/null.
        yield path
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        with partial.open("rb") as file:  # Or a power cut could leave the new name on no content.
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno == errno.ENOSPC:  # A failed write names no file.
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def csv_line(cells: Iterable[object]) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""

    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
        return f"'{cell}" if is_formula else cell

    line = io.StringIO()
    csv.writer(line).writerow(map(as_text, cells))
    return line.getvalue().removesuffix("\r\n")


def write_array(path: Path, array: np.ndarray) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.save(file, array)


def read_arrays(source: Path | BinaryIO, name: object = "") -> Any:
    """The array of a .npy file, or the dictionary of a .npz. Pickled objects are refused."""
    try:
        found = np.load(source, allow_pickle=False)
        return found if isinstance(found, np.ndarray) else dict(found)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{name or source} is damaged: {error}") from None


def digest_of(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@contextlib.contextmanager
def output_stream(
    output_file: str, input_file: str, model_dirs: Iterable[str]
) -> Iterator[BinaryIO]:
    """Standard output, or a file that appears only if the block succeeds."""
    if not output_file:
        yield sys.stdout.buffer
        return
    path = Path(output_file).expanduser()
    if input_file and path.is_file() and path.resolve() == Path(input_file).expanduser().resolve():
        raise InputError("--output_file would overwrite --input_file.")
    for model_dir in model_dirs:
        if path.is_file() and path.resolve().is_relative_to(Path(model_dir).expanduser().resolve()):
            raise InputError("--output_file would overwrite a file of --model_dir.")
    if not path.parent.is_dir():
        raise InputError(f"--output_file: there is no folder {path.parent}.")
    with replacing(path) as partial, partial.open("wb") as file:
        yield file
