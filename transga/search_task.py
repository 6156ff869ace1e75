"""Transformers as a search task."""

from typing import cast

from nmt_nas.errors import InputError
from nmt_nas.search.task import Candidate
from nmt_nas.spaces.space import Space
from nmt_nas.translation.search_task import TranslationTask
from nmt_nas.translation.sides import read_sides
from transga.config import TransformerSettings
from transga.space import GenomeSpace


class TransformerTask(TranslationTask):
    name = "transformer"
    child: TransformerSettings

    def stock_candidate(self, flag: str) -> Candidate:
        return {flag: self.child.model.genome}

    def restrict(self, space: Space) -> Space:
        model, settings = self.child.model, cast(GenomeSpace, space).settings
        if any(model.num_units % heads for heads in settings.numbers("head_choices")):
            raise InputError("--num_units must be a multiple of each of --head_choices.")
        sizes = (len(side.vocabulary) for side in read_sides(self.folder, self.child))
        rows = model.embedding_rows(*sizes)
        return GenomeSpace(settings, lambda genome: genome.parameters(model.num_units, rows))
