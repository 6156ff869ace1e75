"""The Transformer's settings. The defaults are fairseq's for IWSLT14. Imports no TensorFlow."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.models.gnmt.config import DecodeConfig, Settings
from nmt_nas.settings import Config, Values, redefault, setting
from nmt_nas.text.config import BatchConfig
from nmt_nas.text.corpus import Corpus
from nmt_nas.text.order import Order, SortedOrder
from nmt_nas.training.config import RecipeConfig
from transga.genome import FFN, Genome, layers_of

if TYPE_CHECKING:
    from nmt_nas.translation.sides import Side
    from transga.transformer import Transformer

BASELINE = ",".join(["E0:4:1024"] * 6 + ["D0:4:4:1024"] * 6)


@dataclasses.dataclass(frozen=True)
class TransformerConfig(Config):
    """Model"""

    genome: str = setting(BASELINE, "The blocks, such as E0:4:1024,D0:4:4:1024.")
    num_units: int = setting(512, "Width of embeddings and of every layer's output.", at_least=2)
    share_vocab: bool = setting(True, "One embedding for both sides, as well as for the output.")
    vocab_limit: int = setting(0, "Keep a table's n most frequent tokens; 0 keeps all.", at_least=0)
    dropout: float = setting(0.3, "For embeddings and each layer's output.", at_least=0, below=1)
    label_smoothing: float = setting(0.1, "Share of a label that is spread.", at_least=0, below=1)

    # What the code that it shares with the tutorial's model asks of it.
    language_model: ClassVar[bool] = False
    embed_prefix: ClassVar[str] = ""
    attends: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        genome = Genome.parse(self.genome)
        object.__setattr__(self, "genome", str(genome))
        for kind, heads in layers_of(genome.encoder + genome.decoder):
            if kind != FFN and self.num_units % heads:
                raise InputError(f"--num_units={self.num_units} does not split into {heads} heads.")

    def structure(self) -> dict[str, Any]:
        free = {"dropout", "label_smoothing"}
        return {name: value for name, value in self.values().items() if name not in free}

    def embedding_rows(self, source_size: int, target_size: int) -> int:
        return target_size + (0 if self.share_vocab else source_size)


@dataclasses.dataclass(frozen=True)
class TokenBatchConfig(Config):
    """Batches"""

    batch_tokens: int = setting(4096, "Most tokens a side in a batch, with padding.", at_least=1)
    src_max_len: int = redefault(BatchConfig, "src_max_len", 256)
    tgt_max_len: int = redefault(BatchConfig, "tgt_max_len", 256)

    batch_size: ClassVar[int] = 64  # For dev perplexity.


@dataclasses.dataclass(frozen=True)
class TransformerRecipe(RecipeConfig):
    """Training"""

    num_train_steps: int = redefault(RecipeConfig, "num_train_steps", 50000)
    optimizer: str = redefault(RecipeConfig, "optimizer", "adam")
    learning_rate: float = redefault(RecipeConfig, "learning_rate", 5e-4)
    warmup_steps: int = redefault(RecipeConfig, "warmup_steps", 4000)
    decay_scheme: str = redefault(RecipeConfig, "decay_scheme", "inverse_sqrt")
    adam_beta2: float = redefault(RecipeConfig, "adam_beta2", 0.98)
    weight_decay: float = redefault(RecipeConfig, "weight_decay", 1e-4)
    max_gradient_norm: float = redefault(RecipeConfig, "max_gradient_norm", 25.0)


@dataclasses.dataclass(frozen=True)
class TransformerDecoding(DecodeConfig):
    """Decoding"""

    infer_mode: str = redefault(DecodeConfig, "infer_mode", "beam_search")
    beam_width: int = redefault(DecodeConfig, "beam_width", 5)
    length_penalty_weight: float = redefault(DecodeConfig, "length_penalty_weight", 1.0)
    average_checkpoints: int = setting(1, "Use the mean of the newest n.", at_least=1)

    @property
    def checkpoints_to_average(self) -> int:
        return self.average_checkpoints


@dataclasses.dataclass(frozen=True)
class TransformerSettings(Settings):
    model: TransformerConfig  # type: ignore[assignment]
    batches: TokenBatchConfig  # type: ignore[assignment]

    GROUPS = (TransformerConfig, TokenBatchConfig, TransformerRecipe, TransformerDecoding)
    BINARY = "transga"

    def __post_init__(self) -> None:
        if self.decoding.coverage_penalty_weight:
            raise InputError("--coverage_penalty_weight needs the tutorial's one attention.")

    @staticmethod
    def displaced_by(layer: Values) -> dict[str, Any]:
        return {}

    def build_model(self, sides: Sequence["Side"]) -> "Transformer":
        from transga.transformer import Transformer

        return Transformer(self.model, *(len(side.vocabulary) for side in sides))

    def batch_order(self, corpus: Corpus) -> Order:
        source, target = corpus.source.lengths, corpus.target.lengths + 1
        return SortedOrder(
            np.maximum(source, target),
            self.training.random_seed,
            tokens=self.batches.batch_tokens,
            then_by=source - target,
        )
