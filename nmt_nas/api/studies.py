"""`search`, `compare` and `report`, as functions of one binary."""

from pathlib import Path
from typing import TYPE_CHECKING

from nmt_nas.api import reporting, searching
from nmt_nas.api.binary import Binary
from nmt_nas.api.flags import ReportFlags
from nmt_nas.cli.parser import Keyword, PathLike
from nmt_nas.search.runs import Run

if TYPE_CHECKING:
    from nmt_nas.search.compare.rows import Row


class Studies:
    """Each method takes any flag of its command as a keyword."""

    def __init__(self, binary: Binary) -> None:
        self.binary = binary

    def search(
        self,
        *,
        out_dir: PathLike | None = None,
        data_dir: PathLike | None = None,
        preset: str | None = None,
        strategy: str | None = None,
        max_children: int | None = None,
        **others: Keyword,
    ) -> list[Run]:
        """Runs or resumes a study. Gives its complete runs, baselines included, best first."""
        given = self.binary.read(
            "search",
            others,
            out_dir=out_dir,
            data_dir=data_dir,
            preset=preset,
            strategy=strategy,
            max_children=max_children,
        )
        return searching.search(self.binary, given)

    def compare(
        self,
        *,
        study_dir: PathLike | None = None,
        architectures: str | None = None,
        top: int | None = None,
        seeds: int | None = None,
        **others: Keyword,
    ) -> list["Row"]:
        """Retrains finalists on fresh seeds. Gives a row for each test metric and architecture."""
        given = self.binary.read(
            "compare",
            others,
            study_dir=study_dir,
            architectures=architectures,
            top=top,
            seeds=seeds,
        )

        from nmt_nas.api import comparing  # SciPy and Dask are slow to import.

        return comparing.compare(self.binary, given)

    def report(
        self,
        *,
        study_dir: PathLike | None = None,
        output_file: PathLike | None = None,
        **others: Keyword,
    ) -> Path:
        """Writes a study's report as one HTML page, and gives its path."""
        given = self.binary.read("report", others, study_dir=study_dir, output_file=output_file)
        return reporting.report(self.binary, ReportFlags.from_values(given.values))
