"""`nmt_nas.api`'s `search`, `compare` and `report`, for the reader."""

from nmt_nas.api import Studies
from nmt_nas.commands.studies import Subject
from nmt_nas.spaces.catalog import StackSpace
from squad.config import Settings
from squad.search_task import ReadingSearch, ReadingSpace, ReadingTask

STUDIES = Studies(
    Subject(ReadingTask, Settings, ReadingSpace, ReadingSearch, (StackSpace(),), "squad")
)
search, compare, report = STUDIES.search, STUDIES.compare, STUDIES.report
