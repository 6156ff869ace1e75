"""Transformers as a search task."""

from nmt_nas.errors import InputError
from nmt_nas.spaces.product import product
from nmt_nas.spaces.space import Space
from nmt_nas.translation.search_task import TranslationTask
from nmt_nas.translation.sides import read_sides
from transga.config import TransformerSettings
from transga.space import GenomeSpace


class TransformerTask(TranslationTask):
    name = "transformer"
    child: TransformerSettings

    def restrict(self, space: Space) -> Space:
        """Keeps genomes within --max_parameters, if a genome alone decides a child's size."""
        if {"num_units", "share_vocab", "vocab_limit"} & set(space.flags):
            return space
        return product(*map(self._sized, space.parts))

    def _sized(self, space: Space) -> Space:
        if not isinstance(space, GenomeSpace):
            return space
        model = self.child.model
        if any(model.num_units % heads for heads in space.settings.numbers("head_choices")):
            raise InputError("--num_units must be a multiple of each of --head_choices.")
        sides = read_sides(self.folder, self.child.vocabulary_plan)
        rows = model.embedding_rows(*(len(side.vocabulary) for side in sides))
        return GenomeSpace(space.settings, lambda genome: genome.parameters(model.num_units, rows))
