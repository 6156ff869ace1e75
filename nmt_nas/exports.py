"""An export folder: numbered versions, as TensorFlow Serving expects, each with a description."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from nmt_nas.errors import InputError
from nmt_nas.formats import Format

ABOUT_FILE = "export.json"
FORMAT = Format()
SAVED_MODEL = "saved_model"
CTRANSLATE2 = "ctranslate2"


@dataclasses.dataclass(frozen=True)
class Exported:
    saved_model: Path  # The numbered folder, in either format.
    about: dict[str, Any]  # Its signature, the text that it takes, its imports and its decoding.

    @classmethod
    def open(cls, path: Path) -> Self:
        """Takes a numbered folder, or else the newest of those under `path`."""
        if not (path / ABOUT_FILE).is_file() and (number := _newest_number(path)):
            path /= str(number)
        if not (path / ABOUT_FILE).is_file():
            raise InputError(f"{path} is not an export: it has no {ABOUT_FILE}. Run `export`.")
        return cls(path, FORMAT.read(path / ABOUT_FILE, "text", "imports", "decoding"))

    @property
    def format(self) -> str:
        return str(self.about.get("format", SAVED_MODEL))

    @property
    def version(self) -> int:
        """A folder that was copied out under another name counts as the first."""
        name = self.saved_model.resolve().name
        return int(name) if name.isdecimal() else 1

    def summary(self) -> dict[str, Any]:
        """Gives what the `export` command prints."""
        return {self.format: str(self.saved_model), **self.about}


def refuse_other_format(export_dir: Path, wanted: str) -> None:
    """A server that watches the folder would fail on a version that it cannot load."""
    newest = export_dir / str(_newest_number(export_dir))
    if (newest / ABOUT_FILE).is_file() and (found := Exported.open(newest).format) != wanted:
        raise InputError(f"{export_dir} holds --format={found}. Choose another --export_dir.")


@contextlib.contextmanager
def staging(export_dir: Path) -> Iterator[Path]:
    """Gives a hidden folder to fill and then `publish`, so that no server sees half a version."""
    export_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=export_dir, prefix=".") as scratch:
        staged = Path(scratch) / "model"
        staged.mkdir()
        yield staged


def publish(staged: Path, export_dir: Path, about: dict[str, Any]) -> Exported:
    FORMAT.write(staged / ABOUT_FILE, about)
    return Exported(staged.rename(export_dir / str(_newest_number(export_dir) + 1)), about)


def _newest_number(export_dir: Path) -> int:
    names = (path.name for path in export_dir.glob("*"))
    return max((int(name) for name in names if name.isdecimal()), default=0)
