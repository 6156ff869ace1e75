"""What `squad-nas` trains and searches, and the flags of its commands."""

import dataclasses

from nmt_nas.api.binary import Binary
from nmt_nas.api.flags import PictureFlags, TrainFlags
from nmt_nas.cli.flags import FlagGroups
from nmt_nas.cli.presets import Presets
from nmt_nas.search.strategies.catalog import SearchSettings
from nmt_nas.settings import Config, redefault, setting
from nmt_nas.spaces import stack
from nmt_nas.spaces.catalog import ProgramSettings
from nmt_nas.spaces.paper_spaces import StackSpace
from nmt_nas.training.config import DeviceConfig
from squad import download
from squad.config import AnswerConfig, ReaderConfig, Settings
from squad.search_task import ReadingTask


@dataclasses.dataclass(frozen=True)
class ReadingSpace(ProgramSettings):
    """Search space"""

    OPS = (*stack.TRANSLATION_OPS, "conv")


@dataclasses.dataclass(frozen=True)
class ReadingSearch(SearchSettings):
    """Search"""

    reward_metric: str = redefault(SearchSettings, "reward_metric", "f1")
    reward_scale: float = redefault(SearchSettings, "reward_scale", 80.0)


@dataclasses.dataclass(frozen=True)
class PrepareFlags(Config):
    """Files and downloads"""

    data_dir: str = setting("", "The data folder to make.")
    train_file: str = setting("", "Questions to train on: SQuAD JSON, plain or gzipped.")
    dev_file: str = setting("", "Questions for final scores.")
    glove_file: str = setting("", "Word vectors: GloVe or word2vec text, plain or gzipped.")
    vocab_size: int = setting(0, "Keep only the first n vectors; 0 keeps all.", at_least=0)
    dataset: str = setting("", "Download the files that you do not give.", choices=("", "squad"))
    glove_width: str = setting("300", "Of downloaded vectors.", choices=download.GLOVE_WIDTHS)
    cache_dir: str = setting("", "Where downloads are kept. Default: ~/.cache/nmt-nas.")
    mirror: str = setting("", "A URL under which the files are, to use instead.")


@dataclasses.dataclass(frozen=True)
class ReaderTrainFlags(TrainFlags):
    """Folders"""

    from_study: str = setting("", "Train the winner of a reading or a translation study.")


@dataclasses.dataclass(frozen=True)
class PredictFlags(Config):
    """Model, input and output"""

    model_dir: str = setting("", "A folder from `train`.")
    input_file: str = setting("", "SQuAD JSON; answers are not needed. Default: standard input.")
    output_file: str = setting("", "Where to write the JSON. Default: standard output.")
    question: str = setting("", "One question, instead of a file.")
    context: str = setting("", "The text that holds its answer.")


@dataclasses.dataclass(frozen=True)
class EvaluateFlags(Config):
    """Scoring"""

    reference_file: str = setting("", "SQuAD JSON, with answers.")
    predictions_file: str = setting("", "JSON from each question's id to an answer.")
    model_dir: str = setting("", "A folder from `train`, to predict with instead.")


@dataclasses.dataclass(frozen=True)
class DescribeFlags(Config):
    """Architecture"""

    attention_program: str = setting("mul", "A stack program, such as mul,conv,relu.")
    vector_width: int = setting(300, "Of the word vectors.", at_least=1, at_most=10_000)
    vocab_size: int = setting(0, "Has no effect: word vectors are frozen, and are not counted.")


@dataclasses.dataclass(frozen=True)
class ExportFlags(Config):
    """Folders"""

    model_dir: str = setting("", "A folder from `train`.")
    export_dir: str = setting("", "Gets a new numbered version, as TensorFlow Serving expects.")


SQUAD_NAS = Binary(
    settings=Settings,
    task=ReadingTask,
    space_settings=ReadingSpace,
    search_settings=ReadingSearch,
    notations=(StackSpace(),),
    presets=Presets("squad"),
    model_commands={
        "prepare": FlagGroups((PrepareFlags,)),
        "train": FlagGroups((ReaderTrainFlags, DeviceConfig), Settings.GROUPS),
        "predict": FlagGroups((PredictFlags, AnswerConfig, DeviceConfig)),
        "evaluate": FlagGroups((EvaluateFlags, AnswerConfig, DeviceConfig)),
        "describe": FlagGroups((DescribeFlags, PictureFlags), (ReaderConfig,)),
        "export": FlagGroups((ExportFlags, AnswerConfig)),
    },
)
