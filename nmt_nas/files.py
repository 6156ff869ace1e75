"""Atomic writes, versioned JSON, and folders that belong to one run."""

import contextlib
import fcntl
import filecmp
import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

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
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def write_json(path: Path, version: int, content: Mapping[str, Any]) -> None:
    document = {"format_version": version, **content}
    write_lines(path, [json.dumps(document, indent=2, ensure_ascii=False)])


def read_json(path: Path, version: int) -> dict[str, Any]:
    """Reads what `write_json` wrote with `version` or an earlier one."""
    try:
        content: dict[str, Any] = json.loads(path.read_text(encoding="utf-8-sig"))
        found = int(content["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or nmt-nas did not write it: {error}") from None
    check_version(path, found, version)
    return content


def check_version(path: Path, found: int, known: int) -> None:
    if found > known:
        raise InputError(
            f"{path} has format version {found}, and this nmt-nas reads up to {known}. "
            "Upgrade nmt-nas."
        )


@contextlib.contextmanager
def claim_folder(folder: Path, marker: str | None) -> Iterator[None]:
    """Holds `folder` for one process. With a `marker`, it must be new, empty, or have that file."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another run is using {folder}.") from None
        others = (path for path in folder.iterdir() if not path.name.startswith("."))
        if marker and not (folder / marker).exists() and any(others):
            raise InputError(f"{folder} holds other files and no {marker}. Choose a new folder.")
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def new_data_folder(folder: Path, marker: str) -> Iterator[Path]:
    """Gives a scratch folder whose files then move into `folder`, `marker` last.

    A finished folder is never changed: the block must then have made the same files.
    """
    with claim_folder(folder, marker), tempfile.TemporaryDirectory(dir=folder, prefix=".") as name:
        scratch = Path(name)
        yield scratch
        names = sorted(path.name for path in scratch.iterdir() if path.name != marker)
        if not (folder / marker).exists():
            for name in (*names, marker):
                (scratch / name).replace(folder / name)
        elif filecmp.cmpfiles(scratch, folder, names, shallow=False)[0] != names:
            raise InputError(f"{folder} already holds other data. Choose a new --data_dir.")


def digest_of(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@contextlib.contextmanager
def output_stream(output_file: str, *input_files: str) -> Iterator[BinaryIO]:
    """Standard output, or a file that appears only if the block succeeds."""
    if not output_file:
        yield sys.stdout.buffer
        return
    path = Path(output_file).expanduser()
    if path.resolve() in (Path(name).expanduser().resolve() for name in input_files if name):
        raise InputError("--output_file would overwrite --input_file.")
    if not path.parent.is_dir():
        raise InputError(f"--output_file: there is no folder {path.parent}.")
    with replacing(path) as partial, partial.open("wb") as file:
        yield file
