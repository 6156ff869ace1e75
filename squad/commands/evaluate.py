"""squad-nas evaluate."""

import dataclasses
from pathlib import Path

from nmt_nas.cli.app import Command, print_json
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.errors import InputError
from nmt_nas.settings import Config, setting
from nmt_nas.training.config import DeviceConfig
from squad.commands.predict import answer_all
from squad.config import AnswerConfig
from squad.questions import read_document, read_questions


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Scoring"""

    reference_file: str = setting("", "SQuAD JSON, with answers.")
    predictions_file: str = setting("", "JSON from each question's id to an answer.")
    model_dir: str = setting("", "A folder from `train`, to predict with instead.")


def run(given: Given, parser: Parser) -> None:
    flags = Flags.from_values(given.values)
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

    print_json(score(questions, predictions))


COMMAND = Command(
    "evaluate", "Score answers with exact match and F1.", run, (Flags, AnswerConfig, DeviceConfig)
)
