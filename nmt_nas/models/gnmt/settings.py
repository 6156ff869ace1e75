"""The tutorial's model as a family of translation models. Imports no TensorFlow."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nmt_nas.errors import InputError
from nmt_nas.models.gnmt.config import SEARCHABLE_PARTS, ModelConfig
from nmt_nas.models.gnmt.cost import step_cost
from nmt_nas.settings import Values
from nmt_nas.text.config import BatchConfig
from nmt_nas.text.corpus import BatchOrder, PairLengths
from nmt_nas.text.order import Order
from nmt_nas.training.config import TrainingConfig
from nmt_nas.training.cost import Cost, Load
from nmt_nas.translation.config import DecodeConfig
from nmt_nas.translation.settings import TranslationSettings
from nmt_nas.translation.sides import Side, VocabularyPlan

if TYPE_CHECKING:
    from nmt_nas.translation.model import TranslationModel


@dataclasses.dataclass(frozen=True)
class GnmtSettings(TranslationSettings):
    model: ModelConfig
    batches: BatchConfig

    GROUPS = (ModelConfig, BatchConfig, TrainingConfig, DecodeConfig)
    BINARY = "nmt-nas"
    TITLE = "the tutorial's model"
    ARCHITECTURE = (
        "cell",
        "unit_type",
        "forget_bias",
        "attention_program",
        "attention",
        "attention_architecture",
        "score_deviation_limit",
        "output_attention",
        "input_feeding",
        "encoder_type",
        "residual",
        "pass_hidden_state",
        "bridge",
        "language_model",
        "share_vocab",
        "embed_prefix",
    )
    NOT_SEARCHABLE = ("random_seed", "language_model")

    def __post_init__(self) -> None:
        if self.decoding.coverage_penalty_weight and not self.model.attends:
            raise InputError("--coverage_penalty_weight needs a model with attention.")

    @property
    def vocabulary_plan(self) -> VocabularyPlan:
        return VocabularyPlan(
            is_shared=self.model.share_vocab,
            limit=self.model.vocab_limit,
            embed_prefix=self.model.embed_prefix,
            is_target_only=self.model.language_model,
        )

    @property
    def has_alignments(self) -> bool:
        return self.model.attends

    @property
    def scoring_batch_size(self) -> int:
        return self.batches.batch_size

    def build_model(self, sides: Sequence[Side]) -> "TranslationModel":
        from nmt_nas.models.gnmt.model import Lexicon, Seq2Seq

        source, target = (Lexicon(len(side.vocabulary), side.vectors) for side in sides)
        return Seq2Seq(self.model, source, target)

    def batch_order(self, lengths: PairLengths) -> Order:
        return BatchOrder(lengths, self.batches, self.training.random_seed)

    def step_cost(self, load: Load) -> Cost:
        return step_cost(self.model, load)

    def stock_for(self, name: str) -> dict[str, Any]:
        """A part is named by its string if it has one, and else by its stock setting."""
        if name == "attention_program" and self.model.language_model:
            raise InputError("A --language_model has no attention to search. Use --space=tree.")
        for part in SEARCHABLE_PARTS:
            if name in (part.flag, part.stock_flag):
                name = part.flag if getattr(self.model, part.flag) else part.stock_flag
        return super().stock_for(name)

    @staticmethod
    def displaced_by(layer: Values) -> dict[str, Any]:
        """For example, a preset's program would hide a later --attention."""
        resets: dict[str, Any] = {}
        for part in SEARCHABLE_PARTS:
            stock = layer.get(part.stock_flag, part.when_searched)
            if str(stock).strip().lower() == part.when_searched:
                continue
            if layer.get(part.flag):
                raise InputError(
                    f"--{part.flag} and --{part.stock_flag}={stock} contradict each other."
                )
            resets[part.flag] = ""
        if "num_layers" in layer:
            resets.update(num_encoder_layers=0, num_decoder_layers=0)
        return resets
