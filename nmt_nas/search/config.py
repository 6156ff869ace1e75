"""The settings of a search that no one strategy owns. Imports no TensorFlow."""

import dataclasses
import math

from nmt_nas.errors import InputError
from nmt_nas.settings import Config, setting


@dataclasses.dataclass(frozen=True)
class SearchConfig(Config):
    """Search"""

    strategy: str = setting("ppo", "What proposes architectures.")
    reward_metric: str = setting(
        "perplexity",
        "The dev score: perplexity, bleu, sacrebleu, chrf or bits_per_character; in reading, f1.",
    )
    reward_scale: float = setting(10.0, "The score that earns a reward of 1.", above=0)
    baselines: str = setting(
        "", "Architectures to train beside the stock model, separated by semicolons."
    )
    start_from: str = setting("", "Known architectures to propose first, separated likewise.")
    race_rounds: int = setting(
        1, "More make a race: the last has the whole budget.", at_least=1, at_most=10
    )
    race_ratio: float = setting(
        3.0, "Each round keeps one in so many, for so much longer.", above=1, at_most=100
    )
    final_metric: str = setting("", "The dev score of the last round. Default: the reward's.")
    race_finalists: int = setting(3, "The last round's best children get more seeds.", at_least=1)
    race_seeds: int = setting(3, "So many in all.", at_least=1, at_most=100)
    race_size_bonus: float = setting(
        0.0,
        "Short rounds multiply a reward by (its parameters / stock's) to this power.",
        at_least=0,
        at_most=10,
    )
    race_size_bonus_rounds: int = setting(
        0, "Only so many rounds have that bonus; 0 is every short one.", at_least=0, at_most=10
    )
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
        self.normalize("reward_metric", self.reward_metric.strip().lower())
        self.normalize("final_metric", self.final_metric.strip().lower())
        self.normalize("hurdles", ",".join(map(str, self.hurdle_shares())))
        if self.warm_start_from and not self.warm_start_steps:
            raise InputError("--warm_start_from needs --warm_start_steps.")
        for name in ("hurdles", "warm_start_steps"):
            if self.is_race and getattr(self, name):
                raise InputError(
                    f"A race takes no --{name}. Leave it out, or give --race_rounds=1."
                )

    @property
    def is_race(self) -> bool:
        return self.race_rounds > 1

    def round_shares(self) -> list[float]:
        """Gives each round's share of the final budget."""
        return [self.race_ratio**-later for later in reversed(range(self.race_rounds))]

    def hurdle_shares(self) -> list[float]:
        try:
            shares = sorted({float(word) for word in self.hurdles.replace(",", " ").split()})
        except ValueError:
            shares = [math.nan]
        if not all(0 < share < 1 for share in shares):
            raise InputError("--hurdles takes shares between 0 and 1, such as 0.25,0.5.")
        return shares


@dataclasses.dataclass(frozen=True)
class WorkerConfig(Config):
    """Machines"""

    workers: int = setting(0, "Local workers; 0 is one for each GPU or core.", at_least=0)
    num_gpus: int = setting(-1, "GPUs that local workers share; -1 is all, 0 none.", at_least=-1)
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
    max_minutes: float = setting(
        0.0, "Start no child after this long, or plan a race to take this; 0 is any.", at_least=0
    )
    patience: int = setting(
        1000, "Stop after this many proposals with no new form or better score.", at_least=1
    )
    controller_devices: int = setting(1, "Devices that share PPO's update.", at_least=1)
    full_preset: str = setting("", "The preset with which `train` and `compare` train winners.")
    also_metrics: str = setting(
        "", "Dev scores to record beside the reward's, such as bleu,chrf. They steer nothing."
    )
