"""The flags of commands, apart from the settings of models and searches."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from nmt_nas.cli.flags import FlagGroups
from nmt_nas.errors import InputError
from nmt_nas.exports import CTRANSLATE2, SAVED_MODEL
from nmt_nas.folders import has_weights
from nmt_nas.settings import Config, redefault, setting
from nmt_nas.text.catalog import DATASETS
from nmt_nas.text.config import TextConfig
from nmt_nas.text.prepare_config import PrepareConfig
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.settings import RunSettings, groups_of


@dataclasses.dataclass(frozen=True)
class PrepareFlags(Config):
    """Output and downloads"""

    data_dir: str = setting("", "The data folder to make.")
    dataset: str = setting("", "A public corpus, instead of your files.", choices=("", *DATASETS))
    cache_dir: str = setting("", "Where downloads are kept. Default: ~/.cache/nmt-nas.")
    mirror: str = setting("", "A URL under which the corpus's files are, to use instead.")


@dataclasses.dataclass(frozen=True)
class AutoFlags(Config):
    """Time and output"""

    out_dir: str = setting("", "Gets model/, export/ and report.html. The same command resumes.")
    max_minutes: float = setting(10.0, "The time for all of it.", above=0, at_most=1e6)
    dataset: str = redefault(PrepareFlags, "dataset", "")
    cache_dir: str = redefault(PrepareFlags, "cache_dir", "")
    mirror: str = redefault(PrepareFlags, "mirror", "")


@dataclasses.dataclass(frozen=True)
class AutoText(TextConfig):
    """Text"""

    subword_option: str = redefault(TextConfig, "subword_option", "spm")


@dataclasses.dataclass(frozen=True)
class AutoCorpus(PrepareConfig):
    """Corpus (without a dev or a test set, some pairs are held out as one)"""

    vocab_size: int | str = setting("auto", "Subwords, or auto to choose from the corpus.")


@dataclasses.dataclass(frozen=True)
class SearchFlags(Config):
    """Folders"""

    data_dir: str = setting("", "A folder from `prepare`.")
    out_dir: str = setting("", "The study folder to make, or to resume.")
    task: str = setting(
        "", "A plugin's task, or table: stored scores, ours or those of the study in --data_dir."
    )


@dataclasses.dataclass(frozen=True)
class CompareFlags(Config):
    """What to compare"""

    study_dir: str = setting("", "Gives the finalists, the baselines, the data and the preset.")
    top: int = setting(3, "How many of the study's best children to retrain.", at_least=0)
    choose_from: int = setting(
        0,
        "First retrain so many of its best children once, and take the --top best on dev data.",
        at_least=0,
    )
    child: tuple[str, ...] = setting(
        (), "The id of a child to retrain in their place, as on the front. It may be repeated."
    )
    seeds: int = setting(5, "How many fresh seeds to train each on.", at_least=1, at_most=1000)
    architectures: str = setting(
        "", "Finalists, separated by semicolons: mul;nascell;attention=bahdanau num_units=64."
    )
    baselines: str = setting("", "Others to set beside the stock model. Default: the study's.")
    metrics: str = setting(
        "",
        "The tables to make, such as sacrebleu,chrf,bits_per_character. Default: bleu and "
        "perplexity, or in reading f1 and exact_match; and the study's reward.",
    )
    data_dir: str = setting("", "A folder from `prepare`, with a test set.")
    out_dir: str = setting("", "The folder to make, or to resume. Default: <study_dir>/compare.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.choose_from:
            return
        if self.child or not self.study_dir:
            raise InputError("--choose_from needs --study_dir, and takes no --child.")
        if not 0 < self.top < self.choose_from:
            raise InputError(
                f"With --choose_from={self.choose_from}, give a smaller --top, from 1."
            )


@dataclasses.dataclass(frozen=True)
class ReportFlags(Config):
    """Folders"""

    study_dir: str = setting("", "A folder from `search`, finished or still running.")
    control_dirs: str = setting("", "Other studies to draw beside it, separated by semicolons.")
    compare_dir: str = setting("", "A folder from `compare`. Default: <study_dir>/compare.")
    output_file: str = setting("", "The page to write. Default: <study_dir>/report.html.")


@dataclasses.dataclass(frozen=True)
class TrainFlags(Config):
    """Folders"""

    data_dir: str = setting("", "A folder from `prepare`. Default: the study's, or the run's own.")
    out_dir: str = setting("", "The model folder to make, or to resume.")
    from_study: str = setting("", "Train this study's winner, instead of naming an architecture.")
    child: int = setting(0, "Or the run of that study with this id, as on its front.", at_least=0)
    until_step: int = setting(0, "Pause at this step; 0 trains to the end.", at_least=0)

    def resumes(self, settings_file: str) -> bool:
        """Tells whether the settings saved in --out_dir apply.

        A run that never reached a checkpoint begins anew, unless the command names no data.
        """
        if not self.out_dir:
            return False
        folder = Path(self.out_dir).expanduser()
        return has_weights(folder) or (not self.data_dir and (folder / settings_file).is_file())


@dataclasses.dataclass(frozen=True)
class TranslationTrainFlags(TrainFlags):
    """Folders"""

    init_from: str = setting("", "A model folder to fine-tune, with a fresh schedule.")
    punctual: bool = setting(
        False,
        "Add or drop steps on the way, to keep to --train_minutes. It may not repeat exactly.",
    )


@dataclasses.dataclass(frozen=True)
class BudgetFlags(Config):
    """Time"""

    train_minutes: float = setting(
        0.0,
        "Train for about this long, start-up included, instead of for --num_train_steps.",
        at_least=0,
        at_most=1e6,
    )
    auto_size: bool = setting(
        False, "Choose a block model and its recipe for the corpus and the time, as stock does."
    )


@dataclasses.dataclass(frozen=True)
class BeamFlag(Config):
    """Beam search"""

    beam: int = setting(0, "Short for --infer_mode=beam_search --beam_width=n.", at_least=0)


@dataclasses.dataclass(frozen=True)
class InputFlags(Config):
    """Model and input"""

    model_dir: str = setting("", "A folder from `train`, or the tutorial's out_dir.")
    ensemble_with: tuple[str, ...] = setting(
        (), "Another model of the same vocabularies, to decode with. It may be repeated."
    )
    input_file: str = setting("", "Source sentences, one a line. Default: standard input.")
    tokenized: bool = setting(False, "Text is tokens between spaces. Default: as in `prepare`.")
    split_sentences: bool = setting(False, "Translate each sentence of a line on its own.")
    replace_unknown: bool = setting(False, "For <unk>, copy the source token that is attended to.")


@dataclasses.dataclass(frozen=True)
class OutputFlags(Config):
    """Output"""

    output_file: str = setting("", "Where to write. Default: standard output.")
    n_best: int = setting(
        0, "Write so many rows for each line: its number, a score and a translation.", at_least=0
    )


@dataclasses.dataclass(frozen=True)
class EvaluateFlags(Config):
    """Scoring"""

    reference_file: tuple[str, ...] = setting(
        (), "Reference translations, one a line. Repeat it for several references."
    )
    predictions_file: str = setting("", "Translations to score, instead of a --model_dir's.")
    baseline_file: str = setting("", "Other translations, to test the difference against.")
    tgt: str = setting("", "The language. Default: the model's, or that of the script, or en.")
    lowercase: bool = setting(False, "Ignore case. Default: as in the model's data.")
    subword_option: str = setting(
        "", "Subwords to undo in the reference.", choices=("", "bpe", "spm")
    )


@dataclasses.dataclass(frozen=True)
class ExportFlags(Config):
    """Folders and format"""

    model_dir: str = setting("", "A folder from `train`, or the tutorial's out_dir.")
    export_dir: str = setting("", "Gets a new numbered version, as TensorFlow Serving expects.")
    format: str = setting(
        SAVED_MODEL,
        "ctranslate2 is faster on a CPU, and takes only plain Transformers.",
        choices=(SAVED_MODEL, CTRANSLATE2),
    )
    quantization: str = setting("", "Of CTranslate2's weights.", choices=("", "int8"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.quantization and self.format != CTRANSLATE2:
            raise InputError(f"--quantization needs --format={CTRANSLATE2}.")


@dataclasses.dataclass(frozen=True)
class PictureFlags(Config):
    """Picture"""

    image_file: str = setting("", "Also draw the architecture, as a .png, .svg or .pdf.")


def translation_commands(
    *families: type[RunSettings], stock_groups: Sequence[type[Config]] = ()
) -> dict[str, FlagGroups]:
    """Gives the flags of the commands that every binary of translation models has."""
    decoding = (BeamFlag, families[0].decoding_group())
    return {
        "train": FlagGroups(
            (TranslationTrainFlags, BudgetFlags, DeviceConfig),
            (*groups_of(families), *stock_groups),
        ),
        "translate": FlagGroups((InputFlags, OutputFlags, *decoding, DeviceConfig)),
        "evaluate": FlagGroups((EvaluateFlags, InputFlags, *decoding, DeviceConfig)),
        "export": FlagGroups((ExportFlags, *decoding)),
    }
