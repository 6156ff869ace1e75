"""The reader's settings. The defaults are the paper's size, after QANet. Imports no TensorFlow."""

import dataclasses
from typing import Any

from nmt_nas.errors import InputError
from nmt_nas.settings import Config, redefault, setting
from nmt_nas.spaces.stack import Program
from nmt_nas.training.config import TrainingConfig
from nmt_nas.training.settings import RunSettings

# In characters, so that they can be checked before any other work.
MAX_CONTEXT = 100_000
MAX_QUESTION = 2_000


@dataclasses.dataclass(frozen=True)
class ReaderConfig(Config):
    """Reader"""

    attention_program: str = setting("mul", "The context-to-query attention: a stack program.")
    num_units: int = setting(128, "Width of every layer.", at_least=2)
    num_heads: int = setting(8, "Heads of self-attention.", at_least=1)
    embedding_convs: int = setting(4, "Convolutions in the embedding encoder.", at_least=0)
    embedding_kernel: int = setting(7, "Their kernel size.", at_least=1)
    model_blocks: int = setting(7, "Blocks of the model encoder, which runs thrice.", at_least=1)
    model_convs: int = setting(2, "Convolutions in each.", at_least=0)
    model_kernel: int = setting(5, "Their kernel size.", at_least=1)
    dropout: float = setting(0.1, "Drop probability inside the encoders.", at_least=0, below=1)
    word_dropout: float = setting(0.1, "The same for word vectors.", at_least=0, below=1)
    layer_drop: float = setting(
        0.1, "Odds of skipping an encoder's top layer.", at_least=0, below=1
    )
    word_shape: bool = setting(False, "Tell the reader of capitals, digits and rarity.")
    word_match: bool = setting(False, "Tell it which words the question and the context share.")
    trainable_words: int = setting(0, "Also learn vectors for the first n words.", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.normalize("attention_program", str(Program.parse(self.attention_program)))
        if self.num_units % self.num_heads:
            raise InputError("--num_units must be a multiple of --num_heads.")

    def structure(self) -> dict[str, Any]:
        free = {"dropout", "word_dropout", "layer_drop"}
        return {name: value for name, value in self.values().items() if name not in free}


@dataclasses.dataclass(frozen=True)
class ExampleConfig(Config):
    """Examples"""

    batch_size: int = setting(32, "Questions in a batch.", at_least=1)
    max_context_tokens: int = setting(
        400, "Longer contexts are read in overlapping windows of this size.", at_least=4
    )
    max_question_tokens: int = setting(50, "Cut longer training questions.", at_least=1)
    holdout_share: float = setting(
        0.0,
        "Score on this share of the training articles, and never read the dev file.",
        at_least=0,
        at_most=0.5,
    )


@dataclasses.dataclass(frozen=True)
class ReadingRecipe(TrainingConfig):
    """Training"""

    num_train_steps: int = redefault(TrainingConfig, "num_train_steps", 60000)
    optimizer: str = redefault(TrainingConfig, "optimizer", "adam")
    learning_rate: float = redefault(TrainingConfig, "learning_rate", 1e-3)
    warmup_steps: int = redefault(TrainingConfig, "warmup_steps", 1000)
    warmup_scheme: str = redefault(TrainingConfig, "warmup_scheme", "linear")
    adam_beta1: float = redefault(TrainingConfig, "adam_beta1", 0.8)
    adam_epsilon: float = redefault(TrainingConfig, "adam_epsilon", 1e-7)
    l2_weight: float = redefault(TrainingConfig, "l2_weight", 3e-7)
    average_decay: float = redefault(TrainingConfig, "average_decay", 0.9999)
    accumulation_steps: int = redefault(TrainingConfig, "accumulation_steps", 2)
    early_stopping_metric: str = redefault(
        TrainingConfig, "early_stopping_metric", "f1", ("f1", "exact_match")
    )


@dataclasses.dataclass(frozen=True)
class AnswerConfig(Config):
    """Answering"""

    max_answer_tokens: int = setting(30, "The longest answer.", at_least=1, at_most=1000)
    infer_batch_size: int = setting(16, "Questions answered together.", at_least=1)


@dataclasses.dataclass(frozen=True)
class Settings(RunSettings):
    model: ReaderConfig
    batches: ExampleConfig
    decoding: AnswerConfig

    GROUPS = (ReaderConfig, ExampleConfig, ReadingRecipe, AnswerConfig)
    BINARY = "squad-nas"
    ARCHITECTURE = ("attention_program", "word_shape", "word_match")
    NOT_SEARCHABLE = ("random_seed", "holdout_share")
