"""Folders that belong to one run, and to one process at a time."""

import contextlib
import fcntl
import filecmp
import logging
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from nmt_nas.errors import InputError
from nmt_nas.network_disks import network_disk_of

_log = logging.getLogger(__name__)
_LOCK_FILE = ".lock"


@contextlib.contextmanager
def claim_folder(folder: Path, marker: str | None) -> Iterator[None]:
    """Holds `folder` for one process. With a `marker`, it must be new, empty, or have that file."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = _open_to_lock(folder)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another run is using {folder}.") from None
        except OSError as error:
            _log.warning("%s cannot be locked (%s). Start no other run in it.", folder, error)
        if marker:
            _check_is_ours(folder, marker)
        yield
    finally:
        os.close(descriptor)


def _open_to_lock(folder: Path) -> int:
    """NFS tells other machines of a lock only on a file that is open for writing."""
    disk = network_disk_of(folder)
    if not disk:
        return os.open(folder, os.O_RDONLY)
    if disk.local_lock_option:
        _log.warning(
            "%s is on %s with the option %s, so a run on another machine would not see its lock.",
            folder,
            *disk,
        )
    return os.open(folder / _LOCK_FILE, os.O_RDWR | os.O_CREAT, 0o666)


def _check_is_ours(folder: Path, marker: str) -> None:
    others = (path for path in folder.iterdir() if not path.name.startswith("."))
    if not (folder / marker).exists() and any(others):
        raise InputError(f"{folder} holds other files and no {marker}. Choose a new folder.")


@contextlib.contextmanager
def new_data_folder(folder: Path, marker: str) -> Iterator[Path]:
    """Gives a scratch folder, in which to write `marker` last. Its files then move into `folder`.

    A finished folder is never changed: the block must then have made the same files.
    """
    scratch = folder / ".partial"

    def made() -> list[str]:
        return sorted(path.name for path in scratch.iterdir() if path.name != marker)

    def move_in() -> None:
        if (scratch / marker).exists() and not (folder / marker).exists():
            for name in (*made(), marker):
                (scratch / name).replace(folder / name)

    with claim_folder(folder, None):
        move_in()  # A killed run may have got half way through this.
        _check_is_ours(folder, marker)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            yield scratch
            move_in()
            if filecmp.cmpfiles(scratch, folder, made(), shallow=False)[0] != made():
                raise InputError(f"{folder} already holds other data. Choose a new --data_dir.")
        finally:
            shutil.rmtree(scratch)


def has_weights(folder: Path) -> bool:
    """Tells, without TensorFlow, whether a model's folder has a checkpoint."""
    return any(folder.glob("*.index"))
