"""What `nmt-nas` trains and searches, and the flags of its commands."""

import dataclasses

from nmt_nas.api.binary import Binary
from nmt_nas.api.flags import (
    AutoCorpus,
    AutoFlags,
    AutoText,
    BudgetFlags,
    PictureFlags,
    PrepareFlags,
    translation_commands,
)
from nmt_nas.cli.flags import FlagGroups
from nmt_nas.cli.presets import Presets
from nmt_nas.limits import Limits
from nmt_nas.models.blocks.changes import StockChanges
from nmt_nas.models.blocks.config import BlockConfig
from nmt_nas.models.blocks.settings import BlockSettings
from nmt_nas.models.gnmt.settings import GnmtSettings
from nmt_nas.search.strategies.catalog import SearchSettings
from nmt_nas.settings import Config, redefault, setting
from nmt_nas.spaces.block_space import BlockSpace
from nmt_nas.spaces.catalog import SpaceConfig
from nmt_nas.spaces.paper_spaces import StackSpace, TreeSpace
from nmt_nas.text.config import TextConfig
from nmt_nas.text.preparation import PrepareConfig
from nmt_nas.training.settings import groups_of
from nmt_nas.translation.search_task import TranslationTask


@dataclasses.dataclass(frozen=True)
class DescribeFlags(Config):
    """Architecture"""

    blocks: str = redefault(BlockConfig, "blocks", "")
    cell: str = setting("", "A tree cell, or nascell or lstm.")
    attention_program: str = setting("", "A stack program, such as mul,linear,relu,sigmoid.")
    vocab_size: int = setting(10000, "Tokens a side, for the parameter count.", at_least=4)
    data_dir: str = setting("", "A folder from `prepare`, for the true count, and for a budget.")


_OF_STOCK = (StockChanges, Limits)
NMT_NAS = Binary(
    settings=GnmtSettings,
    task=TranslationTask,
    space_settings=SpaceConfig,
    search_settings=SearchSettings,
    notations=(StackSpace(), TreeSpace(), BlockSpace()),
    presets=Presets(),
    model_commands={
        "auto": FlagGroups((AutoFlags, Limits, AutoText, AutoCorpus)),
        "prepare": FlagGroups((PrepareFlags, TextConfig, PrepareConfig)),
        **translation_commands(GnmtSettings, BlockSettings, stock_groups=_OF_STOCK),
        "describe": FlagGroups(
            (DescribeFlags, BudgetFlags, PictureFlags),
            (*groups_of([GnmtSettings, BlockSettings]), *_OF_STOCK),
        ),
    },
    other_families=(BlockSettings,),
    budget_groups=(BudgetFlags,),
    stock_groups=_OF_STOCK,
)
