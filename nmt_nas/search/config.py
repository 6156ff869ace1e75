"""Search settings. Imports no TensorFlow."""

import dataclasses
import math

from nmt_nas.errors import InputError
from nmt_nas.search.strategies import STRATEGIES, strategy_class
from nmt_nas.search.strategies.base import Strategy
from nmt_nas.settings import Config, setting


@dataclasses.dataclass(frozen=True)
class SearchConfig(Config):
    """Search"""

    strategy: str = setting("ppo", "What proposes architectures.", choices=STRATEGIES)
    reward_metric: str = setting("perplexity", "The dev score.", choices=("perplexity", "bleu"))
    reward_scale: float = setting(10.0, "The score that earns a reward of 1.", above=0)
    baselines: str = setting(
        "", "Architectures to train beside the stock model, separated by semicolons."
    )

    @property
    def lower_is_better(self) -> bool:
        return self.reward_metric == "perplexity"

    def reward(self, score: float) -> float:
        """Paper 1, equation 1. Not clipped at 1, which would erase the ranking."""
        ratio = self.reward_scale / score if self.lower_is_better else score / self.reward_scale
        return ratio**2

    def score(self, reward: float) -> float:
        """The inverse of `reward`."""
        if self.lower_is_better:
            return self.reward_scale / reward**0.5 if reward else math.inf
        return self.reward_scale * reward**0.5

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
class RunConfig(Config):
    """Budget and machines (these may change when a study resumes)"""

    max_children: int = setting(100, "Children to train, baselines apart.", at_least=1)
    max_proposals: int = setting(0, "Proposals to make, repeats included; 0 is any.", at_least=0)
    max_minutes: float = setting(0.0, "Start no child after this long; 0 is never.", at_least=0)
    patience: int = setting(
        1000, "Stop after this many proposals with no new form or better score.", at_least=1
    )
    workers: int = setting(0, "Local workers; 0 is one for each GPU or core.", at_least=0)
    scheduler_address: str = setting("", "A Dask scheduler to use instead of local workers.")
    controller_devices: int = setting(1, "Devices that share PPO's update.", at_least=1)
    full_preset: str = setting("", "The preset with which `train --from_study` trains the winner.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers and self.scheduler_address:
            raise InputError("Give --workers or --scheduler_address, not both.")
