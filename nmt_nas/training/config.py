"""Training settings and learning-rate schedules. Imports no TensorFlow."""

import dataclasses
import math

from nmt_nas.runtime import has_bfloat16
from nmt_nas.settings import Config, setting

BEST_FOLDER = "best"  # Inside a model folder: the best checkpoint of a run that may stop early.
# Where decay starts, as a fraction of the run, and how many periods follow.
_DECAYS = {"luong234": (2, 3, 4), "luong5": (1, 2, 5), "luong10": (1, 2, 10)}


@dataclasses.dataclass(frozen=True)
class TrainingConfig(Config):
    """Training"""

    num_train_steps: int = setting(12000, "Updates to make.", at_least=1)
    optimizer: str = setting("sgd", "Optimiser.", choices=("sgd", "adam"))
    learning_rate: float = setting(1.0, "Peak learning rate. Adam needs far less than 1.", above=0)
    warmup_steps: int = setting(0, "Steps to rise from a hundredth of the rate.", at_least=0)
    decay_scheme: str = setting("", "When to halve the rate.", choices=("", *_DECAYS))
    max_gradient_norm: float = setting(5.0, "Gradients are clipped to this norm.", above=0)
    precision: str = setting(
        "float32",
        "Of large products in training. auto is bfloat16 if the hardware has it, else float32.",
        choices=("float32", "bfloat16", "float16", "auto"),
    )
    random_seed: int = setting(
        1, "Fixes initial weights, data order, dropout and proposals.", at_least=0, below=2**31
    )
    steps_per_stats: int = setting(100, "Steps between log lines.", at_least=1)
    steps_per_checkpoint: int = setting(1000, "Steps between saves and dev scores.", at_least=1)
    num_keep_ckpts: int = setting(5, "Checkpoints to keep.", at_least=1)
    early_stopping_patience: int = setting(
        0, "Stop after this many dev evaluations with no gain; 0 is never.", at_least=0
    )
    early_stopping_metric: str = setting(
        "perplexity",
        "The dev score that early stopping watches.",
        choices=("perplexity", "bleu", "rouge", "accuracy", "word_accuracy"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.precision == "auto":  # Decided here, so that what is saved is the choice.
            object.__setattr__(self, "precision", "bfloat16" if has_bfloat16() else "float32")

    def rate_at(self, step: int) -> float:
        """The learning rate after `step` updates."""
        rate = self.learning_rate
        if step < self.warmup_steps:
            rate *= 0.01 ** ((self.warmup_steps - step) / self.warmup_steps)
        if self.decay_scheme:
            numerator, denominator, periods = _DECAYS[self.decay_scheme]
            start = self.num_train_steps * numerator // denominator
            period = max(1, (self.num_train_steps - start) // periods)
            rate *= 0.5 ** (max(0, step - start) // period)
        return rate


@dataclasses.dataclass(frozen=True)
class RecipeConfig(TrainingConfig):
    """Training"""

    # The tutorial's model trains with this class's defaults, and its binaries lack these flags.
    warmup_steps: int = setting(0, "Steps over which the rate rises evenly from 0.", at_least=0)
    warmup_share: float = setting(
        0.0, "The same as a share of --num_train_steps; the longer applies.", at_least=0, below=1
    )
    decay_scheme: str = setting(
        "", "How the rate falls after warm-up.", choices=("", "inverse_sqrt", "linear")
    )
    adam_beta1: float = setting(0.9, "Decay of Adam's first moment.", at_least=0, below=1)
    adam_beta2: float = setting(0.999, "Decay of Adam's second moment.", at_least=0, below=1)
    adam_epsilon: float = setting(1e-8, "Added to Adam's divisor.", above=0)
    l2_weight: float = setting(0.0, "Adds this times half the squared weights.", at_least=0)
    weight_decay: float = setting(0.0, "Shrinks weights by this times the rate.", at_least=0)
    average_decay: float = setting(
        0.0, "Predict with a moving average of the weights; 0 keeps none.", at_least=0, below=1
    )
    accumulation_steps: int = setting(
        1, "Compute each batch in this many parts, to save memory.", at_least=1
    )

    @staticmethod
    def extending(config: TrainingConfig) -> "RecipeConfig":
        """`config`, with defaults for what it lacks. Take rates from `config` itself."""
        if isinstance(config, RecipeConfig):
            return config
        return RecipeConfig.from_values({**config.values(), "decay_scheme": ""})

    def rate_at(self, step: int) -> float:
        warmup = max(1, self.warmup_steps, round(self.warmup_share * self.num_train_steps))
        share = min(1, (step + 1) / warmup)
        if step >= warmup and self.decay_scheme == "inverse_sqrt":
            share = math.sqrt(warmup / (step + 1))
        elif step >= warmup and self.decay_scheme == "linear":
            share = max(0, self.num_train_steps - step) / max(1, self.num_train_steps - warmup)
        return self.learning_rate * share


@dataclasses.dataclass(frozen=True)
class DeviceConfig(Config):
    """Devices"""

    num_gpus: int = setting(1, "GPUs that share each batch; 0 is the CPU.", at_least=0)
    num_intra_threads: int = setting(0, "Threads inside an op; 0 is automatic.", at_least=0)
    num_inter_threads: int = setting(
        0, "Ops, and on a CPU parts of a batch, that run at once; 0 is automatic.", at_least=0
    )
