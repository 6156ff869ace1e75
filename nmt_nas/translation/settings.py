"""The settings of a translation run, through which the rest of this package reaches a model.

A family of models is one subclass of `TranslationSettings`. Imports no TensorFlow.
"""

import abc
import dataclasses
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from nmt_nas.settings import Values
from nmt_nas.text.corpus import PairLengths
from nmt_nas.text.order import Order
from nmt_nas.training.cost import Cost, Load
from nmt_nas.training.settings import RunSettings
from nmt_nas.translation.config import DecodeConfig
from nmt_nas.translation.data import DataRequest
from nmt_nas.translation.sides import Side, VocabularyPlan

if TYPE_CHECKING:
    from nmt_nas.translation.model import TranslationModel

_log = logging.getLogger(__name__)
# By the binary that a model folder names. A family is here once its settings have been imported.
FAMILIES: dict[str, list[type["TranslationSettings"]]] = {}


@dataclasses.dataclass(frozen=True)
class TranslationSettings(RunSettings, abc.ABC):
    """The group `batches` must have `src_max_len` and `tgt_max_len`."""

    decoding: DecodeConfig

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "BINARY" in vars(cls):  # A class without one only holds what families share.
            FAMILIES.setdefault(cls.BINARY, []).append(cls)

    @property
    @abc.abstractmethod
    def vocabulary_plan(self) -> VocabularyPlan: ...

    @property
    @abc.abstractmethod
    def has_alignments(self) -> bool: ...

    @property
    def blocks_start_marker(self) -> bool:
        """Whether <s> is kept out of translations. The tutorial does not keep it out."""
        return False

    @property
    @abc.abstractmethod
    def scoring_batch_size(self) -> int:
        """The pairs that are read together for a perplexity."""

    @abc.abstractmethod
    def build_model(self, sides: Sequence[Side]) -> "TranslationModel":
        """Makes the model, for its source's and its target's vocabulary."""

    @abc.abstractmethod
    def batch_order(self, lengths: PairLengths) -> Order:
        """Says which pairs each step trains on."""

    @abc.abstractmethod
    def step_cost(self, load: Load) -> Cost:
        """Counts the model's work in one training step."""

    @property
    def translates(self) -> bool:
        """False for a language model, which reads the target alone."""
        return not self.vocabulary_plan.is_target_only

    @property
    def data_request(self) -> DataRequest:
        limits = (self.batches.src_max_len, self.batches.tgt_max_len)
        return DataRequest(self.vocabulary_plan, limits)

    def with_decoding(self, decoding: Values) -> Self:
        settings = super().with_decoding(decoding)
        if decoding.get("beam_width") and settings.decoding.infer_mode != "beam_search":
            _log.warning(
                "--beam_width has no effect without --infer_mode=beam_search. --beam=%d sets both.",
                decoding["beam_width"],
            )
        return settings
