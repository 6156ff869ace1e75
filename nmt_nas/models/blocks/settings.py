"""The block model as a family of translation models. Only making its settings loads TensorFlow."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.models.blocks.config import BlockConfig
from nmt_nas.settings import Config, redefault, setting
from nmt_nas.text.config import BatchConfig
from nmt_nas.text.corpus import PairLengths
from nmt_nas.text.order import MixedOrder, Order, SortedOrder
from nmt_nas.training.config import TrainingConfig
from nmt_nas.training.cost import Cost, DecodingCost, Load
from nmt_nas.translation.config import DecodeConfig
from nmt_nas.translation.settings import TranslationSettings
from nmt_nas.translation.sides import Side, VocabularyPlan

if TYPE_CHECKING:
    from nmt_nas.translation.model import TranslationModel


@dataclasses.dataclass(frozen=True)
class TokenBatchConfig(Config):
    """Batches of a block model"""

    batch_tokens: int = setting(2048, "Tokens a side in a batch.", at_least=1)
    mix_lengths: bool = setting(
        True, "Batch unlike lengths together. Otherwise --batch_tokens counts their padding too."
    )
    src_max_len: int = redefault(BatchConfig, "src_max_len", 0)
    tgt_max_len: int = redefault(BatchConfig, "tgt_max_len", 0)


@dataclasses.dataclass(frozen=True)
class BlockRecipe(TrainingConfig):
    """Training a block model"""

    num_train_steps: int = redefault(TrainingConfig, "num_train_steps", 4000)
    optimizer: str = redefault(TrainingConfig, "optimizer", "muon")
    learning_rate: float = redefault(TrainingConfig, "learning_rate", 0.02)
    warmup_share: float = redefault(TrainingConfig, "warmup_share", 0.1)
    warmup_scheme: str = redefault(TrainingConfig, "warmup_scheme", "linear")
    decay_scheme: str = redefault(TrainingConfig, "decay_scheme", "linear")
    adam_beta2: float = redefault(TrainingConfig, "adam_beta2", 0.98)
    weight_decay: float = redefault(TrainingConfig, "weight_decay", 0.1)
    max_gradient_norm: float = redefault(TrainingConfig, "max_gradient_norm", 1.0)


@dataclasses.dataclass(frozen=True)
class BlockDecoding(DecodeConfig):
    """Decoding with a block model"""

    infer_batch_size: int = redefault(DecodeConfig, "infer_batch_size", 128)
    infer_mode: str = redefault(DecodeConfig, "infer_mode", "beam_search")
    beam_width: int = redefault(DecodeConfig, "beam_width", 5)
    length_penalty_weight: float = redefault(DecodeConfig, "length_penalty_weight", 1.0)


@dataclasses.dataclass(frozen=True)
class BlockFamily(TranslationSettings):
    """What follows from a `BlockConfig`, however a family writes one."""

    batches: TokenBatchConfig

    def __post_init__(self) -> None:
        if self.decoding.coverage_penalty_weight:
            raise InputError("--coverage_penalty_weight needs the tutorial's one attention.")

    @property
    @abc.abstractmethod
    def block_config(self) -> BlockConfig: ...

    @property
    def vocabulary_plan(self) -> VocabularyPlan:
        config = self.block_config
        return VocabularyPlan(
            config.share_vocab,
            config.vocab_limit,
            scale=config.vocab_scale,
            drops_unseen=config.split_vocab,
        )

    @property
    def has_alignments(self) -> bool:
        return True

    @property
    def blocks_start_marker(self) -> bool:
        """It is never a label, so a shortlist seldom draws it, and little holds its logit down."""
        return True

    @property
    def scoring_batch_size(self) -> int:
        return 64

    def build_model(self, sides: Sequence[Side]) -> "TranslationModel":
        from nmt_nas.models.blocks.model import BlockModel

        source, target = sides
        sizes = (len(source.vocabulary), len(target.vocabulary))
        return BlockModel(self.block_config, *sizes, target_counts=target.counts)

    def step_cost(self, load: Load) -> Cost:
        from nmt_nas.models.blocks.cost import step_cost

        return step_cost(self.block_config, load)

    def decoding_cost(self, sentence: Load) -> DecodingCost:
        """Counts the work of translating one sentence greedily."""
        from nmt_nas.models.blocks.cost import decoding_cost

        return decoding_cost(self.block_config, sentence)

    def batch_order(self, lengths: PairLengths) -> Order:
        target_lengths = lengths.target + 1  # With a marker.
        longer = np.maximum(lengths.source, target_lengths)
        if self.batches.mix_lengths:
            return MixedOrder(longer, self.training.random_seed, self.batches.batch_tokens)
        return SortedOrder(
            longer,
            self.training.random_seed,
            tokens=self.batches.batch_tokens,
            then_by=lengths.source - target_lengths,
        )


@dataclasses.dataclass(frozen=True)
class BlockSettings(BlockFamily):
    model: BlockConfig

    GROUPS = (BlockConfig, TokenBatchConfig, BlockRecipe, BlockDecoding)
    BINARY = "nmt-nas"
    TITLE = "a block model"
    MARK = "blocks"
    ARCHITECTURE = (
        "blocks",
        "norm",
        "norm_position",
        "positions",
        "qk_norm",
        "biases",
        "share_vocab",
    )

    def __post_init__(self) -> None:
        from nmt_nas.models.blocks.architecture import Architecture

        super().__post_init__()
        canonical = str(Architecture.of(self.model).canonical())
        object.__setattr__(self, "model", dataclasses.replace(self.model, blocks=canonical))

    @property
    def block_config(self) -> BlockConfig:
        return self.model
