"""A study takes hours. Its copy among the results is the evidence, and resumes on any machine."""

import contextlib
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from nmt_nas.files import replacing
from nmt_nas.search.compare.retraining import SETTINGS_FILE
from nmt_nas.search.study_format import STUDY_FILE

# Models are large, a report quotes the corpus, and the database is copied by itself.
_LEFT_OUT = shutil.ignore_patterns("models", "*.html", f"{STUDY_FILE}*", ".*")
_FORGET_THE_CORPUS = """
PRAGMA journal_mode = DELETE;
DELETE FROM samples;
DELETE FROM attention;
UPDATE settings SET value = '""' WHERE name = 'data_dir';
VACUUM;
"""


@contextlib.contextmanager
def keeping(work_dir: Path, results_dir: Path) -> Iterator[None]:
    """Brings in the studies that `work_dir` lacks, and copies all back, even after Ctrl-C."""
    for kept in _studies_in(results_dir):
        if not (work_dir / kept.name).exists():
            shutil.copytree(kept, work_dir / kept.name)
    try:
        yield
    finally:
        for study in _studies_in(work_dir):
            _keep(study, results_dir / study.name)


def _studies_in(folder: Path) -> set[Path]:
    """A comparison with a folder of its own counts as one."""
    return {
        path.parent for name in (STUDY_FILE, SETTINGS_FILE) for path in folder.glob(f"*/{name}")
    }


def _keep(study: Path, kept: Path) -> None:
    shutil.copytree(study, kept, ignore=_LEFT_OUT, dirs_exist_ok=True)
    if not (study / STUDY_FILE).exists():
        return
    with (
        replacing(kept / STUDY_FILE) as partial,
        contextlib.closing(sqlite3.connect(study / STUDY_FILE)) as original,
        contextlib.closing(sqlite3.connect(partial)) as copy,
    ):
        original.backup(copy)  # Unlike a file's copy, it has what a killed driver left in the log.
        copy.executescript(_FORGET_THE_CORPUS)
