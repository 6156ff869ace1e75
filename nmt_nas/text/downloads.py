"""Checked downloads, kept in a cache folder."""

import hashlib
import http.client
import logging
import urllib.request
from pathlib import Path
from typing import NamedTuple

from nmt_nas.console import progress_bar
from nmt_nas.errors import RunError
from nmt_nas.files import replacing
from nmt_nas.runtime import cache_home

_log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 30


class DownloadError(RunError):
    """A file could not be fetched, or is not the one that was published."""


def cache_folder(given: str, dataset: str) -> Path:
    return Path(given or cache_home()).expanduser() / dataset


class Download(NamedTuple):
    url: str
    checksum: str  # sha256:..., md5:..., or git:... for a git blob's id. Empty if none is known.

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def matches(self, path: Path) -> bool:
        kind, _, expected = self.checksum.partition(":")
        if not kind:
            return True
        if kind == "git":
            digest = hashlib.sha1(f"blob {path.stat().st_size}\0".encode())
        else:
            digest = hashlib.new(kind)
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: digest).hexdigest() == expected

    def fetch(self, cache: Path, mirror: str = "") -> Path:
        """Gives the cached file. If absent or wrong, it comes from `mirror` or its own URL."""
        path = cache / self.name
        if path.exists() and self.matches(path):
            return path
        url = f"{mirror.rstrip('/')}/{self.name}" if mirror else self.url
        _log.info("Downloading %s", url)
        if not self.checksum:
            _log.warning("No checksum is published for %s.", self.name)
        cache.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            try:
                _copy(url, partial)
            except (OSError, ValueError, http.client.HTTPException) as error:
                raise DownloadError(f"{url}: {error}") from None
            if not self.matches(partial):
                raise DownloadError(f"{url}: its checksum is not {self.checksum}")
        return path


def _copy(url: str, path: Path) -> None:
    with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response, path.open("wb") as file:
        size = int(response.headers.get("Content-Length", 0))
        with progress_bar("Kilobytes", size // 1000) as show:
            while chunk := response.read(2**16):
                file.write(chunk)
                show(file.tell() // 1000, "")
        if file.tell() < size:
            raise OSError(f"the download ended after {file.tell()} of {size} bytes")
