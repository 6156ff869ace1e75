"""Exports a reader as a SavedModel that takes and returns strings."""

from pathlib import Path

import tensorflow as tf

from nmt_nas.exports import Exported
from nmt_nas.training.saved_model import write_version
from squad.answerer import Answerer


def export(answerer: Answerer, export_dir: Path) -> Exported:
    """Writes the next numbered version under `export_dir`."""
    # Plain variables and no Keras layer, so that loading needs none of our classes.
    servable = tf.Module()
    servable.weights = [answerer.reader.vectors, *answerer.reader.named_weights().values()]
    servable.tokenizer = answerer.tokenizer
    servable.serve = answerer.serve
    about = {
        "signature": "serving_default: question, context -> answer, start, end, score",
        "text": "Takes raw text. The answer is context[start:end], counted in code points.",
        "imports": ["tensorflow", "tensorflow_text"],
        "decoding": answerer.settings.decoding.values(),
    }
    return write_version(servable, export_dir, about)
