"""The functions of `nmt_nas.api`, for the reader. Each takes its command's flags as keywords."""

import dataclasses
from pathlib import Path

from nmt_nas.api.full_size import with_winner
from nmt_nas.api.results import Prepared
from nmt_nas.api.studies import Studies
from nmt_nas.cli.parser import Keyword, PathLike
from nmt_nas.errors import InputError
from nmt_nas.exports import Exported
from nmt_nas.settings import merge
from nmt_nas.text.downloads import cache_folder
from nmt_nas.text.lines import read_lines
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.result import Trained
from squad import data_folder, download, model_folder
from squad.answering import answer_all, load_answerer
from squad.binary import SQUAD_NAS, EvaluateFlags, ExportFlags, PrepareFlags, ReaderTrainFlags
from squad.config import Settings
from squad.glove import Glove
from squad.questions import read_document, read_questions

__all__ = ["compare", "evaluate", "export", "prepare", "report", "search", "train"]

STUDIES = Studies(SQUAD_NAS)
search = STUDIES.search
compare = STUDIES.compare
report = STUDIES.report


@dataclasses.dataclass(frozen=True)
class Evaluation:
    exact_match: float
    f1: float
    questions: int
    without_a_prediction: int
    skipped_as_unanswerable: int


def prepare(
    *,
    data_dir: PathLike | None = None,
    train_file: PathLike | None = None,
    dev_file: PathLike | None = None,
    glove_file: PathLike | None = None,
    **others: Keyword,
) -> Prepared:
    """Turns SQuAD JSON and word vectors into a data folder."""
    given = SQUAD_NAS.read(
        "prepare",
        others,
        data_dir=data_dir,
        train_file=train_file,
        dev_file=dev_file,
        glove_file=glove_file,
    )
    flags = PrepareFlags.from_values(given.values)
    own_files = () if flags.dataset else ("train_file", "dev_file", "glove_file")
    flags.require("data_dir", *own_files)

    def path_of(name: str) -> Path:
        if own := getattr(flags, f"{name}_file"):
            return Path(own).expanduser()
        return download.fetch(name, cache_folder(flags.cache_dir, flags.dataset), flags.mirror)

    def read_vectors() -> Glove:
        path = path_of("glove")
        if flags.glove_file:
            return Glove.parse(read_lines(path), path, flags.vocab_size)
        return download.read_glove(path, flags.glove_width, flags.vocab_size)

    folder = Path(flags.data_dir).expanduser()
    summary = data_folder.prepare(folder, path_of("train"), path_of("dev"), read_vectors)
    return Prepared(folder, summary)


def train(
    *,
    out_dir: PathLike | None = None,
    data_dir: PathLike | None = None,
    preset: str | None = None,
    from_study: PathLike | None = None,
    until_step: int | None = None,
    **others: Keyword,
) -> Trained:
    """Trains one reader, or resumes the run in `out_dir`."""
    given = SQUAD_NAS.read(
        "train",
        others,
        out_dir=out_dir,
        data_dir=data_dir,
        preset=preset,
        from_study=from_study,
        until_step=until_step,
    )
    layers = with_winner(SQUAD_NAS, given)
    flags = ReaderTrainFlags.from_values(merge(layers))
    folder = Path(flags.out_dir).expanduser()
    if flags.resumes(model_folder.SETTINGS_FILE):
        saved = model_folder.ModelFolder.open(folder)
        layers = [{**saved.settings.values(), "data_dir": saved.data_dir}, *layers]
        flags = ReaderTrainFlags.from_values(merge(layers))
    flags.require("data_dir", "out_dir")
    settings = Settings.from_values(*layers)
    device_config = DeviceConfig.from_values(given.values)
    data = data_folder.DataFolder.open(Path(flags.data_dir).expanduser())

    from nmt_nas.training.devices import Devices

    devices = Devices.open(device_config)  # Before the reader's imports start TensorFlow.

    from squad import train as training

    return training.train(data, folder, settings, devices, flags.until_step)


def evaluate(
    *,
    reference_file: PathLike | None = None,
    predictions_file: PathLike | None = None,
    model_dir: PathLike | None = None,
    **others: Keyword,
) -> Evaluation:
    """Scores a file of answers, or a reader's."""
    given = SQUAD_NAS.read(
        "evaluate",
        others,
        reference_file=reference_file,
        predictions_file=predictions_file,
        model_dir=model_dir,
    )
    flags = EvaluateFlags.from_values(given.values)
    flags.require("reference_file")
    if bool(flags.predictions_file) == bool(flags.model_dir):
        raise InputError("Give either --predictions_file or --model_dir.")
    questions = read_questions(Path(flags.reference_file).expanduser())
    if flags.model_dir:
        predictions = answer_all(given.values, questions)
    else:
        predictions = read_document(Path(flags.predictions_file).expanduser())
        if not isinstance(predictions, dict) or set(map(type, predictions.values())) - {str}:
            raise InputError(f"{flags.predictions_file} must map each question's id to a text.")

    from squad.scoring import score

    return Evaluation(**score(questions, predictions))  # type: ignore[arg-type]


def export(
    *, model_dir: PathLike | None = None, export_dir: PathLike | None = None, **others: Keyword
) -> Exported:
    """Writes a reader as the next numbered SavedModel under `export_dir`."""
    given = SQUAD_NAS.read("export", others, model_dir=model_dir, export_dir=export_dir)
    flags = ExportFlags.from_values(given.values)
    flags.require("model_dir", "export_dir")
    answerer = load_answerer(given.values)

    from squad import export as exporting

    return exporting.export(answerer, Path(flags.export_dir).expanduser())
