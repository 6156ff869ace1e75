"""Search settings. Imports no TensorFlow."""

import dataclasses
import math
import statistics
from collections.abc import Sequence

from nmt_nas.errors import InputError
from nmt_nas.search.strategies import STRATEGIES, strategy_class
from nmt_nas.search.strategies.base import Strategy
from nmt_nas.settings import Config, setting

# A child of this size and speed keeps its reward under any penalty.
_USUAL_PARAMETERS, _USUAL_STEP_SECONDS = 1e6, 0.1


def lower_is_better(metric: str) -> bool:
    return metric in ("perplexity", "loss")


@dataclasses.dataclass(frozen=True)
class SearchConfig(Config):
    """Search"""

    strategy: str = setting("ppo", "What proposes architectures.", choices=STRATEGIES)
    reward_metric: str = setting("perplexity", "The dev score: perplexity or bleu; in reading, f1.")
    reward_scale: float = setting(10.0, "The score that earns a reward of 1.", above=0)
    baselines: str = setting(
        "", "Architectures to train beside the stock model, separated by semicolons."
    )
    start_from: str = setting("", "Known architectures to propose first, separated likewise.")
    population_size: int = setting(10, "Members of a population.", at_least=2, at_most=10_000)
    tournament_size: int = setting(3, "Evolution mutates the best of this many.", at_least=1)
    hurdles: str = setting(
        "", "Shares of a child's steps, such as 0.25,0.5, at which the weak ones stop."
    )
    hurdle_pass_share: float = setting(0.5, "Of children, at each hurdle.", above=0, below=1)
    warm_start_steps: int = setting(
        0, "Children start from a parent that has trained this long; 0 has no parent.", at_least=0
    )
    warm_start_from: str = setting("", "That parent's architecture. Default: the stock model.")
    max_step_seconds: float = setting(0.0, "Stop a slower child; 0 sets no limit.", at_least=0)
    parameter_penalty: float = setting(
        0.0, "Divides rewards by (parameters / a million) to this power.", at_least=0, at_most=10
    )
    time_penalty: float = setting(
        0.0, "Divides rewards by (a step's time / 0.1 s) to this power.", at_least=0, at_most=10
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "reward_metric", self.reward_metric.strip().lower())
        object.__setattr__(self, "hurdles", ",".join(map(str, self.hurdle_shares())))
        if self.warm_start_from and not self.warm_start_steps:
            raise InputError("--warm_start_from needs --warm_start_steps.")

    @property
    def lower_is_better(self) -> bool:
        return lower_is_better(self.reward_metric)

    def hurdle_shares(self) -> list[float]:
        try:
            shares = sorted(set(map(float, self.hurdles.replace(",", " ").split())))
        except ValueError:
            shares = [math.nan]
        if not all(0 < share < 1 for share in shares):
            raise InputError("--hurdles takes shares between 0 and 1, such as 0.25,0.5.")
        return shares

    def reward(self, score: float, parameters: int = 0, step_seconds: float = 0.0) -> float:
        """Paper 1, equation 1, and any penalties. A clip at 1 would erase the ranking."""
        score = max(score, 1e-9 if self.lower_is_better else 0)
        ratio = self.reward_scale / score if self.lower_is_better else score / self.reward_scale
        size = (parameters / _USUAL_PARAMETERS or 1) ** self.parameter_penalty
        time = (step_seconds / _USUAL_STEP_SECONDS or 1) ** self.time_penalty
        return float(ratio**2 / size / time)

    def score(self, reward: float) -> float:
        """What earns `reward` without penalties."""
        if self.lower_is_better:
            return self.reward_scale / reward**0.5 if reward else math.inf
        return self.reward_scale * reward**0.5

    def best_and_median(self, rewards: Sequence[float]) -> tuple[float, float]:
        return self.score(max(rewards)), statistics.median(map(self.score, rewards))

    def strategy_class(self) -> type[Strategy]:
        return strategy_class(self.strategy)


@dataclasses.dataclass(frozen=True)
class ControllerSearch(SearchConfig):
    """Search"""

    controller_learning_rate: float = setting(5e-4, "PPO's Adam rate.", above=0)
    controller_batch_size: int = setting(20, "Architectures in a PPO update.", at_least=1)
    controller_epochs: int = setting(4, "Gradient steps in a PPO update.", at_least=1)
    controller_entropy_weight: float = setting(1e-4, "PPO's entropy bonus.", at_least=0)
    controller_baseline_decay: float = setting(
        0.99, "Weight of the past in the moving average of rewards.", at_least=0, below=1
    )


@dataclasses.dataclass(frozen=True)
class WorkerConfig(Config):
    """Machines"""

    workers: int = setting(0, "Local workers; 0 is one for each GPU or core.", at_least=0)
    scheduler_address: str = setting("", "A Dask scheduler to use instead of local workers.")
    stall_minutes: float = setting(
        30.0,
        "Restart a worker that makes no step for this long; 0 is never.",
        at_least=0,
        at_most=1e6,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers and self.scheduler_address:
            raise InputError("Give --workers or --scheduler_address, not both.")


@dataclasses.dataclass(frozen=True)
class RunConfig(WorkerConfig):
    """Budget and machines (these may change when a study resumes)"""

    max_children: int = setting(100, "Children to train, baselines apart.", at_least=1)
    max_proposals: int = setting(0, "Proposals to make, repeats included; 0 is any.", at_least=0)
    max_minutes: float = setting(0.0, "Start no child after this long; 0 is never.", at_least=0)
    patience: int = setting(
        1000, "Stop after this many proposals with no new form or better score.", at_least=1
    )
    controller_devices: int = setting(1, "Devices that share PPO's update.", at_least=1)
    full_preset: str = setting("", "The preset with which `train` and `compare` train winners.")
