"""What the commands that use a trained reader share. TensorFlow loads after flags are checked."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nmt_nas.settings import Values
from nmt_nas.training.config import DeviceConfig
from squad.config import AnswerConfig
from squad.model_folder import ModelFolder
from squad.questions import Question

if TYPE_CHECKING:
    from squad.answerer import Answerer

_log = logging.getLogger(__name__)


def load_answerer(values: Values) -> "Answerer":
    model_dir = Path(values["model_dir"]).expanduser()
    ModelFolder.open(model_dir)
    AnswerConfig.from_values(values)
    devices = DeviceConfig.from_values(values)

    from nmt_nas.training.devices import Devices

    Devices.local(devices, quiet=True)

    from squad.answerer import Answerer

    return Answerer.load(model_dir, **AnswerConfig.pick(values))


def answer_all(values: Values, questions: Sequence[Question]) -> dict[str, str]:
    """Gives each answerable question's answer, by its id."""
    possible = [question for question in questions if not question.is_impossible]
    if skipped := len(questions) - len(possible):
        _log.info("Skipping %d questions that are marked unanswerable.", skipped)
    predictions = load_answerer(values).predict(possible)
    return {name: best.answer for name, best in predictions.items()}
