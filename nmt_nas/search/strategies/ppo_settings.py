"""The settings of PPO and its controller. The defaults are paper 1's."""

import dataclasses

from nmt_nas.settings import Config, setting


@dataclasses.dataclass(frozen=True)
class PPOSettings(Config):
    controller_learning_rate: float = setting(5e-4, "PPO's Adam rate.", above=0)
    controller_batch_size: int = setting(20, "Architectures in a PPO update.", at_least=1)
    controller_epochs: int = setting(4, "Gradient steps in a PPO update.", at_least=1)
    controller_entropy_weight: float = setting(1e-4, "PPO's entropy bonus.", at_least=0)
    controller_baseline_decay: float = setting(
        0.99, "Weight of the past in the moving average of rewards.", at_least=0, below=1
    )
