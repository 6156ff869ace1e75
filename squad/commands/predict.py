"""squad-nas predict."""

import dataclasses
import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmt_nas.cli.app import Command
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.errors import InputError
from nmt_nas.files import output_stream
from nmt_nas.settings import Config, Values, setting
from nmt_nas.training.config import DeviceConfig
from squad.config import AnswerConfig
from squad.model_folder import ModelFolder
from squad.questions import Question, read_questions

if TYPE_CHECKING:
    from squad.answerer import Answerer

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Model, input and output"""

    model_dir: str = setting("", "A folder from `train`.")
    input_file: str = setting("", "SQuAD JSON; answers are not needed. Default: standard input.")
    output_file: str = setting("", "Where to write the JSON. Default: standard output.")
    question: str = setting("", "One question, instead of a file.")
    context: str = setting("", "The text that holds its answer.")


def load_answerer(values: Values) -> "Answerer":
    model_dir = Path(values["model_dir"]).expanduser()
    ModelFolder.open(model_dir)  # So that these errors do not wait for TensorFlow.
    AnswerConfig.from_values(values)

    from nmt_nas.training.devices import Devices

    Devices.local(DeviceConfig.from_values(values), quiet=True)

    from squad.answerer import Answerer

    return Answerer.load(model_dir, **AnswerConfig.pick(values))


def answer_all(values: Values, questions: list[Question]) -> dict[str, str]:
    possible = [question for question in questions if not question.is_impossible]
    if skipped := len(questions) - len(possible):
        _log.info("Skipping %d questions that are marked unanswerable.", skipped)
    return {name: best.answer for name, best in load_answerer(values).predict(possible).items()}


def run(given: Given, parser: Parser) -> None:
    flags = Flags.from_values(given.values)
    flags.require("model_dir")
    with output_stream(flags.output_file, flags.input_file, flags.model_dir) as output:
        result: dict[str, Any]
        if given.values.keys() & {"question", "context"}:
            flags.require("question", "context")
            if flags.input_file:
                raise InputError("Give --input_file, or --question and --context, not both.")
            asked = Question("", flags.question, flags.context)
            result = load_answerer(given.values).predict([asked])[""]._asdict()
        else:
            path = Path(flags.input_file).expanduser() if flags.input_file else None
            result = answer_all(given.values, read_questions(path))
        output.write(f"{json.dumps(result, indent=2, ensure_ascii=False)}\n".encode())


COMMAND = Command(
    "predict", "Answer questions with a reader.", run, (Flags, AnswerConfig, DeviceConfig)
)
