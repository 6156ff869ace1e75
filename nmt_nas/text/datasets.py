"""Fetches a public corpus and writes its plain text, ready for `prepare`."""

import dataclasses
import io
import itertools
import logging
import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import cast

from nmt_nas.errors import InputError
from nmt_nas.files import write_lines
from nmt_nas.settings import Values
from nmt_nas.text.downloads import Download, DownloadError
from nmt_nas.text.lines import line_groups, read_lines

_log = logging.getLogger(__name__)
_SEGMENT = re.compile(r"\s*<seg id=[^>]*>\s*(.*?)\s*</seg>\s*")
_TALK_METADATA = re.compile(r"<(url|talkid|keywords)>")
_TALK_TAGS = re.compile(r"</?(title|description)>")


@dataclasses.dataclass(frozen=True)
class Source:
    """A source is one place that has all of a corpus."""

    downloads: Sequence[Download]
    # For train, dev, test, vocab and any other test set: its files or archive members, in order.
    # In a name, {} is the language, and {role} is src for the corpus's first language, else ref.
    parts: Mapping[str, Sequence[str]]
    settings: Values = dataclasses.field(default_factory=dict)  # Beyond the corpus's own.


@dataclasses.dataclass(frozen=True)
class Dataset:
    languages: tuple[str, str]
    settings: Values  # For `prepare`.
    sources: Sequence[Source]
    other_test_sets: Sequence[str] = ()  # Parts that a data folder keeps only as raw text.

    def unpack(self, folder: Path, cache: Path, mirror: str = "") -> Values:
        """Writes <part>.<language> into `folder`, and returns the settings that prepare it."""
        source, paths = self._fetch(cache, mirror)
        names = {}
        for part, templates in source.parts.items():
            for language, role in zip(self.languages, ("src", "ref"), strict=True):
                names[part, language] = [name.format(language, role=role) for name in templates]
        pieces = folder / "pieces"
        pieces.mkdir()
        wanted = {name for listed in names.values() for name in listed}
        for path in paths:
            for name, lines in _members(path, wanted):
                write_lines(pieces / name, _plain_text(name, lines))
        missing = sorted(name for name in wanted if not (pieces / name).exists())
        if missing:
            raise InputError(f"The files in {cache} lack {missing[0]}. Delete them and try again.")
        for (part, language), listed in names.items():
            lines = (line for name in listed for line in read_lines(pieces / name))
            write_lines(folder / f"{part}.{language}", lines)
        prepared = (part for part in source.parts if part not in self.other_test_sets)
        prefixes = {f"{part}_prefix": str(folder / part) for part in prepared}
        direction = dict(zip(("src", "tgt"), self.languages, strict=True))
        return {**direction, **prefixes, **self.settings, **source.settings}

    def keep_other_test_sets(self, unpacked: Path, data_dir: Path) -> None:
        for part, language in itertools.product(self.other_test_sets, self.languages):
            kept = data_dir / f"raw.{part}.{language}"
            if not kept.exists():
                write_lines(kept, read_lines(unpacked / f"{part}.{language}"))

    def _fetch(self, cache: Path, mirror: str) -> tuple[Source, list[Path]]:
        def is_incomplete(source: Source) -> bool:
            return not all((cache / download.name).exists() for download in source.downloads)

        for source in sorted(self.sources, key=is_incomplete):
            try:
                return source, [download.fetch(cache, mirror) for download in source.downloads]
            except DownloadError as error:
                _log.warning("%s", error)
        urls = "".join(f"\n  {download.url}" for download in self.sources[0].downloads)
        raise DownloadError(
            f"Cannot download the corpus. Put these files in {cache} and run again:{urls}"
        )


def _members(path: Path, wanted: set[str]) -> Iterator[tuple[str, Iterable[str]]]:
    """Archives are read, never extracted, so no path inside one is ever written to."""
    if not path.name.endswith((".tgz", ".tar.gz")):
        yield path.name.removesuffix(".gz"), read_lines(path)
        return
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                name = PurePosixPath(member.name).name
                if member.isfile() and name in wanted:
                    stream = cast(io.BufferedIOBase, archive.extractfile(member))
                    groups = line_groups(stream, f"{path}, {name}")
                    yield name, itertools.chain.from_iterable(groups)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged. Delete it and try again. ({error})") from None


def _plain_text(name: str, lines: Iterable[str]) -> Iterable[str]:
    """Takes the sentences out of IWSLT's and WMT's markup."""
    if name.startswith("train.tags."):
        return (_TALK_TAGS.sub("", line) for line in lines if not _TALK_METADATA.search(line))
    if name.endswith((".xml", ".sgm")):
        segments = (match[1] for match in map(_SEGMENT.fullmatch, lines) if match)
        if name.endswith(".xml"):  # As fairseq's script does.
            return (text.replace("’", "'") for text in segments)
        return segments
    return lines
