"""The Python interface, which the commands call too, and what a plugin needs.

Each function takes its command's flags as keywords. A keyword that is None is left out.
"""

from nmt_nas.api.automatic.steps import auto
from nmt_nas.api.nmt_nas_binary import NMT_NAS
from nmt_nas.api.preparing import prepare
from nmt_nas.api.registering import (
    register_op,
    register_space,
    register_strategy,
    register_sublayer,
    register_task,
)
from nmt_nas.api.results import Built, Evaluation, Prepared
from nmt_nas.api.studies import Studies
from nmt_nas.api.translation_models import TranslationModels
from nmt_nas.errors import InputError, RunError
from nmt_nas.exports import Exported
from nmt_nas.scores import Metric
from nmt_nas.search.strategies.base import Pause, Proposal, Strategy, StrategyState
from nmt_nas.search.task import Job, Outcome, State, Task
from nmt_nas.settings import Config, setting
from nmt_nas.spaces.choice import Choice
from nmt_nas.spaces.product import product
from nmt_nas.spaces.space import Space
from nmt_nas.training.result import Trained

__all__ = [
    "Built",
    "Choice",
    "Config",
    "Evaluation",
    "Exported",
    "InputError",
    "Job",
    "Metric",
    "Outcome",
    "Pause",
    "Prepared",
    "Proposal",
    "RunError",
    "Space",
    "State",
    "Strategy",
    "StrategyState",
    "Task",
    "Trained",
    "auto",
    "compare",
    "evaluate",
    "export",
    "prepare",
    "product",
    "register_op",
    "register_space",
    "register_strategy",
    "register_sublayer",
    "register_task",
    "report",
    "search",
    "setting",
    "train",
]

STUDIES = Studies(NMT_NAS)
search = STUDIES.search
compare = STUDIES.compare
report = STUDIES.report

MODELS = TranslationModels(NMT_NAS)
train = MODELS.train
evaluate = MODELS.evaluate
export = MODELS.export
