"""SQuAD 1.1 and GloVe, from their publishers."""

import itertools
import zipfile
from pathlib import Path

from nmt_nas.text.downloads import Download, DownloadError
from nmt_nas.text.lines import line_groups
from squad.glove import Glove

_SQUAD = "https://rajpurkar.github.io/SQuAD-explorer/dataset"
DOWNLOADS = {
    "train": Download(
        f"{_SQUAD}/train-v1.1.json",
        "sha256:3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955",
    ),
    "dev": Download(
        f"{_SQUAD}/dev-v1.1.json",
        "sha256:95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9",
    ),
    "glove": Download(
        "https://nlp.stanford.edu/data/glove.6B.zip",
        "sha256:617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb",
    ),
}
GLOVE_WIDTHS = ("50", "100", "200", "300")


def fetch(name: str, cache: Path, mirror: str) -> Path:
    download = DOWNLOADS[name]
    try:
        return download.fetch(cache, mirror)
    except DownloadError as error:
        raise DownloadError(f"{error}\nPut {download.url} in {cache} and run again.") from None


def read_glove(archive: Path, width: str, limit: int) -> Glove:
    member = f"glove.6B.{width}d.txt"
    with zipfile.ZipFile(archive) as files, files.open(member) as stream:
        groups = line_groups(stream, member)  # type: ignore[arg-type]
        return Glove.parse(itertools.chain.from_iterable(groups), member, limit)
