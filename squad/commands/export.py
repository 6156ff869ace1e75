"""squad-nas export."""

import dataclasses
from pathlib import Path

from nmt_nas.cli.app import Command, print_json
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.settings import Config, setting
from squad.commands.predict import load_answerer
from squad.config import AnswerConfig


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Folders"""

    model_dir: str = setting("", "A folder from `train`.")
    export_dir: str = setting("", "Gets a new numbered version, as TensorFlow Serving expects.")


def run(given: Given, parser: Parser) -> None:
    flags = Flags.from_values(given.values)
    flags.require("model_dir", "export_dir")
    answerer = load_answerer(given.values)

    import tensorflow as tf

    from nmt_nas.training.saved_model import write_version

    # Plain variables and no Keras layer, so that loading needs none of our classes.
    servable, reader = tf.Module(), answerer.reader
    servable.weights = [reader.vectors, *reader.named_weights().values()]
    servable.tokenizer, servable.serve = answerer.tokenizer, answerer.serve
    about = {
        "signature": "serving_default: question, context -> answer, start, end, score",
        "text": "Takes raw text. The answer is context[start:end], counted in code points.",
        "imports": ["tensorflow", "tensorflow_text"],
        "decoding": answerer.settings.decoding.values(),
    }
    print_json(write_version(servable, Path(flags.export_dir).expanduser(), about))


COMMAND = Command("export", "Write a reader as a SavedModel.", run, (Flags, AnswerConfig))
