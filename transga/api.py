"""The functions of `nmt_nas.api`, for Transformers."""

from nmt_nas.api import prepare
from nmt_nas.api.studies import Studies
from nmt_nas.api.translation_models import TranslationModels
from transga.binary import TRANSGA

__all__ = ["compare", "evaluate", "export", "prepare", "report", "search", "train"]

STUDIES = Studies(TRANSGA)
search = STUDIES.search
compare = STUDIES.compare
report = STUDIES.report

MODELS = TranslationModels(TRANSGA)
train = MODELS.train
evaluate = MODELS.evaluate
export = MODELS.export
