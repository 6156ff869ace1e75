"""The Transformer as a family of translation models. The defaults are fairseq's for IWSLT14.

Imports no TensorFlow.
"""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.settings import Config, redefault, setting
from nmt_nas.text.config import BatchConfig
from nmt_nas.text.corpus import Corpus
from nmt_nas.text.order import Order, SortedOrder
from nmt_nas.training.config import TrainingConfig
from nmt_nas.translation.config import DecodeConfig
from nmt_nas.translation.settings import TranslationSettings
from nmt_nas.translation.sides import Side, VocabularyPlan
from transga.model_config import TransformerConfig

if TYPE_CHECKING:
    from nmt_nas.translation.model import TranslationModel


@dataclasses.dataclass(frozen=True)
class TokenBatchConfig(Config):
    """Batches"""

    batch_tokens: int = setting(4096, "Most tokens a side in a batch, with padding.", at_least=1)
    src_max_len: int = redefault(BatchConfig, "src_max_len", 256)
    tgt_max_len: int = redefault(BatchConfig, "tgt_max_len", 256)


@dataclasses.dataclass(frozen=True)
class TransformerRecipe(TrainingConfig):
    """Training"""

    num_train_steps: int = redefault(TrainingConfig, "num_train_steps", 50000)
    optimizer: str = redefault(TrainingConfig, "optimizer", "adam")
    learning_rate: float = redefault(TrainingConfig, "learning_rate", 5e-4)
    warmup_steps: int = redefault(TrainingConfig, "warmup_steps", 4000)
    warmup_scheme: str = redefault(TrainingConfig, "warmup_scheme", "linear")
    decay_scheme: str = redefault(TrainingConfig, "decay_scheme", "inverse_sqrt")
    adam_beta2: float = redefault(TrainingConfig, "adam_beta2", 0.98)
    weight_decay: float = redefault(TrainingConfig, "weight_decay", 1e-4)
    max_gradient_norm: float = redefault(TrainingConfig, "max_gradient_norm", 25.0)


@dataclasses.dataclass(frozen=True)
class TransformerDecoding(DecodeConfig):
    """Decoding"""

    infer_mode: str = redefault(DecodeConfig, "infer_mode", "beam_search")
    beam_width: int = redefault(DecodeConfig, "beam_width", 5)
    length_penalty_weight: float = redefault(DecodeConfig, "length_penalty_weight", 1.0)


@dataclasses.dataclass(frozen=True)
class TransformerSettings(TranslationSettings):
    model: TransformerConfig
    batches: TokenBatchConfig

    GROUPS = (TransformerConfig, TokenBatchConfig, TransformerRecipe, TransformerDecoding)
    BINARY = "transga"
    ARCHITECTURE = ("genome", "share_vocab")

    def __post_init__(self) -> None:
        if self.decoding.coverage_penalty_weight:
            raise InputError("--coverage_penalty_weight needs the tutorial's one attention.")

    @property
    def vocabulary_plan(self) -> VocabularyPlan:
        return VocabularyPlan(is_shared=self.model.share_vocab, limit=self.model.vocab_limit)

    @property
    def has_alignments(self) -> bool:
        return True

    @property
    def scoring_batch_size(self) -> int:
        return 64

    def build_model(self, sides: Sequence[Side]) -> "TranslationModel":
        from transga.transformer import Transformer

        source_size, target_size = (len(side.vocabulary) for side in sides)
        return Transformer(self.model, source_size, target_size)

    def batch_order(self, corpus: Corpus) -> Order:
        source_lengths = corpus.source.lengths
        target_lengths = corpus.target.lengths + 1  # With a marker.
        return SortedOrder(
            np.maximum(source_lengths, target_lengths),
            self.training.random_seed,
            tokens=self.batches.batch_tokens,
            then_by=source_lengths - target_lengths,
        )
