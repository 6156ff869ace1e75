"""The Transformer as a family of translation models. The defaults are fairseq's for IWSLT14.

Imports no TensorFlow.
"""

import dataclasses

from nmt_nas.models.blocks.config import BlockConfig
from nmt_nas.models.blocks.settings import BlockDecoding, BlockFamily, TokenBatchConfig
from nmt_nas.settings import redefault
from nmt_nas.training.config import TrainingConfig
from transga.model_config import TransformerConfig


@dataclasses.dataclass(frozen=True)
class TransformerBatches(TokenBatchConfig):
    """Batches"""

    batch_tokens: int = redefault(TokenBatchConfig, "batch_tokens", 4096)
    mix_lengths: bool = redefault(TokenBatchConfig, "mix_lengths", False)
    src_max_len: int = redefault(TokenBatchConfig, "src_max_len", 256)
    tgt_max_len: int = redefault(TokenBatchConfig, "tgt_max_len", 256)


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
class TransformerDecoding(BlockDecoding):
    """Decoding"""

    infer_batch_size: int = redefault(BlockDecoding, "infer_batch_size", 32)


@dataclasses.dataclass(frozen=True)
class TransformerSettings(BlockFamily):
    model: TransformerConfig

    GROUPS = (TransformerConfig, TransformerBatches, TransformerRecipe, TransformerDecoding)
    BINARY = "transga"
    ARCHITECTURE = ("genome", "share_vocab")

    @property
    def block_config(self) -> BlockConfig:
        return self.model.as_blocks()
