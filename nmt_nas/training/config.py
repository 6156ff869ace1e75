"""The recipe by which every model trains, and the devices. Imports no TensorFlow."""

import dataclasses
import math
from typing import NamedTuple, Self

from nmt_nas.gpus import has_bfloat16
from nmt_nas.settings import Config, Values, setting

BEST_FOLDER = "best"  # Inside a model folder: the best checkpoint of a run that may stop early.
# Jordan et al. take five Newton-Schulz iterations. Three train as well here, and sooner.
MUON_ITERATIONS = 3


class _Halving(NamedTuple):
    """From `numerator / denominator` of the run on, the rate halves `times` times."""

    numerator: int
    denominator: int
    times: int


_HALVINGS = {
    "luong234": _Halving(2, 3, times=4),
    "luong5": _Halving(1, 2, times=5),
    "luong10": _Halving(1, 2, times=10),
}


@dataclasses.dataclass(frozen=True)
class TrainingConfig(Config):
    """Training"""

    # The defaults are the tutorial's. Other models subclass this only to change some of them.
    num_train_steps: int = setting(12000, "Updates to make.", at_least=1)
    optimizer: str = setting(
        "sgd", "Optimiser. muon leaves all but matrices to Adam.", choices=("sgd", "adam", "muon")
    )
    learning_rate: float = setting(1.0, "Peak learning rate. Adam needs far less than 1.", above=0)
    warmup_steps: int = setting(0, "Steps over which the rate rises to its peak.", at_least=0)
    warmup_share: float = setting(
        0.0, "The same as a share of --num_train_steps; the longer applies.", at_least=0, below=1
    )
    warmup_scheme: str = setting(
        "t2t",
        "t2t rises exponentially from a hundredth of the peak, and linear evenly from 0.",
        choices=("t2t", "linear"),
    )
    decay_scheme: str = setting(
        "",
        "How the rate falls. The luong schemes halve it, late in the run.",
        choices=("", *_HALVINGS, "inverse_sqrt", "linear"),
    )
    hold_share: float = setting(
        0.0, "Under linear decay, the share of the run before the rate falls.", at_least=0, below=1
    )
    adam_beta1: float = setting(0.9, "Decay of Adam's first moment.", at_least=0, below=1)
    adam_beta2: float = setting(0.999, "Decay of Adam's second moment.", at_least=0, below=1)
    adam_epsilon: float = setting(1e-8, "Added to Adam's divisor.", above=0)
    muon_momentum: float = setting(0.85, "Decay of Muon's momentum.", at_least=0, below=1)
    l2_weight: float = setting(0.0, "Adds this times half the squared weights.", at_least=0)
    weight_decay: float = setting(0.0, "Shrinks weights by this times the rate.", at_least=0)
    average_decay: float = setting(
        0.0, "Predict with a moving average of the weights; 0 keeps none.", at_least=0, below=1
    )
    max_gradient_norm: float = setting(5.0, "Gradients are clipped to this norm.", above=0)
    accumulation_steps: int = setting(
        1, "Compute each batch in this many parts, to save memory.", at_least=1
    )
    precision: str = setting(
        "float32",
        "Of large products in training. auto is bfloat16 if the hardware has it, else float32.",
        choices=("float32", "bfloat16", "float16", "auto"),
    )
    kernels: str = setting(
        "auto",
        "packed skips padding, and is auto on a CPU. xla compiles padded batches, and is auto on a "
        "GPU. cudnn pads too, compiles nothing, and gives plain LSTM layers to cuDNN.",
        choices=("auto", "packed", "xla", "cudnn"),
    )
    deterministic: bool = setting(
        False, "On a GPU, use only repeatable ops and no TF32, so that a resumed run is exact."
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
        choices=(
            "perplexity",
            "bleu",
            "sacrebleu",
            "chrf",
            "bits_per_character",
            "rouge",
            "accuracy",
            "word_accuracy",
        ),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.precision == "auto":  # Decided here, so that what is saved is the choice.
            self.normalize("precision", _best_precision())

    @classmethod
    def from_values(cls, values: Values) -> Self:
        """The hardware behind --precision=auto is that which any --num_gpus chooses."""
        if "num_gpus" in values and values.get("precision", "").strip().lower() == "auto":
            values = {**values, "precision": _best_precision(values["num_gpus"])}
        return super().from_values(values)

    def rate_at(self, step: int) -> float:
        """Gives the learning rate after `step` updates."""
        return self.learning_rate * self._warmup_factor(step) * self._decay_factor(step)

    @property
    def _warmup_length(self) -> int:
        return max(self.warmup_steps, round(self.warmup_share * self.num_train_steps))

    def _warmup_factor(self, step: int) -> float:
        length = self._warmup_length
        if step >= length:
            return 1.0
        if self.warmup_scheme == "linear":
            return (step + 1) / length
        return float(0.01 ** ((length - step) / length))

    def _decay_factor(self, step: int) -> float:
        steps = self.num_train_steps
        if halving := _HALVINGS.get(self.decay_scheme):
            start = steps * halving.numerator // halving.denominator
            period = max(1, (steps - start) // halving.times)
            return float(0.5 ** (max(0, step - start) // period))
        start = max(1, self._warmup_length)
        if step >= start and self.decay_scheme == "inverse_sqrt":
            return math.sqrt(start / (step + 1))
        start = max(start, round(self.hold_share * steps))
        if step >= start and self.decay_scheme == "linear":
            return max(0, steps - step) / max(1, steps - start)
        return 1.0


@dataclasses.dataclass(frozen=True)
class DeviceConfig(Config):
    """Devices"""

    num_gpus: int = setting(1, "GPUs that share each batch; 0 is the CPU.", at_least=0)
    num_intra_threads: int = setting(0, "Threads inside an op; 0 is automatic.", at_least=0)
    num_inter_threads: int = setting(
        0, "Ops, and on a CPU parts of a batch, that run at once; 0 is automatic.", at_least=0
    )


def _best_precision(num_gpus: int = -1) -> str:
    return "bfloat16" if has_bfloat16(num_gpus) else "float32"
