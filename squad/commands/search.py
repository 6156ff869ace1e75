"""squad-nas search."""

from nmt_nas.commands.search import Search
from squad.config import Settings
from squad.search_task import ReadingSearch, ReadingSpace, ReadingTask

COMMAND = Search(ReadingTask, Settings, ReadingSpace, ReadingSearch).command(
    "Search for an attention program by F1 on held-out articles, or resume a study."
)
