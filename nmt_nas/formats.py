"""The version of a stored format, and the way from each older version to the current one."""

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nmt_nas.errors import InputError
from nmt_nas.files import write_lines

Content = dict[str, Any]
Migration = Callable[[Content], Content]
VERSION_KEY = "format_version"


@dataclasses.dataclass(frozen=True)
class Format:
    """Each format declares one of these beside its reader, and reads only through it.

    To change a format, append a migration: `migrations[0]` turns the content of version 1 into
    that of version 2, and so on. Code past the reader sees only the current version.
    """

    migrations: Sequence[Migration] = ()

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def upgrade(self, content: Content, version: object, path: Path) -> Content:
        """Brings what `path` stores, in that version, up to date. The file is not changed."""
        if type(version) is not int or version < 1:
            raise InputError(
                f"{path} is damaged: its {VERSION_KEY} must be a whole number, such as 1, "
                f"and not {version!r}."
            )
        if version > self.version:
            raise InputError(
                f"{path} has format version {version}, and this nmt-nas reads up to "
                f"{self.version}. Upgrade nmt-nas."
            )
        for migrate in self.migrations[version - 1 :]:
            content = migrate(content)
        return content

    def read(self, path: Path, *keys: str) -> Content:
        """Reads a JSON file of this format, which must have these keys."""
        try:
            content = dict(json.loads(path.read_text(encoding="utf-8-sig")))
            version = content.pop(VERSION_KEY)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged, or nmt-nas did not write it: {error}") from None
        try:
            content = self.upgrade(content, version, path)
            missing = [key for key in keys if key not in content]
        except KeyError as error:  # A migration needed it.
            missing = list(error.args)
        if missing:
            raise InputError(f"{path} is damaged: it lacks {missing[0]!r}.")
        return content

    def write(self, path: Path, content: Mapping[str, Any]) -> None:
        document = {VERSION_KEY: self.version, **content}
        write_lines(path, [json.dumps(document, indent=2, ensure_ascii=False)])
