"""`nmt_nas.api`'s `search`, `compare` and `report`, for Transformers."""

from nmt_nas.api import Studies
from nmt_nas.commands.studies import Subject
from transga.config import TransformerSettings
from transga.genetic import GeneticSearch
from transga.search_task import TransformerTask
from transga.space import GenomeSettings

_NOTATIONS = (GenomeSettings().build(),)
STUDIES = Studies(
    Subject(
        TransformerTask, TransformerSettings, GenomeSettings, GeneticSearch, _NOTATIONS, "transga"
    )
)
search, compare, report = STUDIES.search, STUDIES.compare, STUDIES.report
