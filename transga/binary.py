"""What `transga` trains and searches, and the flags of its commands."""

import dataclasses

from nmt_nas.api.binary import Binary
from nmt_nas.api.flags import BudgetFlags, PictureFlags, translation_commands
from nmt_nas.cli.flags import FlagGroups
from nmt_nas.cli.presets import Presets
from nmt_nas.search.strategies.catalog import SearchSettings
from nmt_nas.search.strategies.evolution import EvolutionStrategy
from nmt_nas.search.strategies.random_search import RandomStrategy
from nmt_nas.settings import Config, redefault, setting
from transga.config import TransformerSettings
from transga.genetic import GeneticStrategy
from transga.model_config import BASELINE, TransformerConfig
from transga.search_task import TransformerTask
from transga.space import GenomeSettings


@dataclasses.dataclass(frozen=True)
class GeneticSearch(SearchSettings):
    """Search"""

    strategy: str = redefault(SearchSettings, "strategy", "ga")
    reward_metric: str = redefault(SearchSettings, "reward_metric", "bleu")
    reward_scale: float = redefault(SearchSettings, "reward_scale", 30.0)

    # The others need a fixed list of decisions, which a genome of any length lacks.
    STRATEGIES = {"ga": GeneticStrategy, "random": RandomStrategy, "evolution": EvolutionStrategy}


@dataclasses.dataclass(frozen=True)
class DescribeFlags(Config):
    """Architecture"""

    genome: str = redefault(TransformerConfig, "genome", BASELINE)
    vocab_size: int = setting(10000, "Rows of an embedding, for the parameter count.", at_least=4)


TRANSGA = Binary(
    settings=TransformerSettings,
    task=TransformerTask,
    space_settings=GenomeSettings,
    search_settings=GeneticSearch,
    notations=(GenomeSettings().build(),),
    presets=Presets("transga"),
    model_commands={
        **translation_commands(TransformerSettings),
        "describe": FlagGroups((DescribeFlags, PictureFlags), (TransformerConfig,)),
    },
    budget_groups=(BudgetFlags,),
)
