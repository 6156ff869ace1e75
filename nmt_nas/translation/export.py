"""Exports a model as a SavedModel that takes and returns strings."""

from pathlib import Path

import tensorflow as tf

from nmt_nas.exports import Exported
from nmt_nas.text.config import MAX_TOKENS
from nmt_nas.text.graph_text import GraphText
from nmt_nas.training.saved_model import write_version
from nmt_nas.translation.inference import Inference
from nmt_nas.translation.model_folder import ModelFolder
from nmt_nas.translation.settings import TranslationSettings


class _Servable(tf.Module):
    def __init__(self, inference: Inference, weights: list[tf.Variable], text: GraphText) -> None:
        # Plain variables and no Keras layer, so that loading needs none of our classes.
        self.weights = weights
        self.text = text

        def translate(lines: tf.Tensor) -> dict[str, tf.Tensor]:
            config = inference.config
            # One more, blank line: the decoder needs a batch that is not empty.
            ids = text.encode(tf.concat([lines, [""]], 0))[:, : config.src_max_len_infer or None]
            lengths = tf.cast(ids.row_lengths(), tf.int32)
            fits = tf.debugging.assert_less_equal(
                lengths, MAX_TOKENS, "A text has too many tokens."
            )
            with tf.control_dependencies([fits]):  # Or the encoder could start on such a text.
                lengths = tf.identity(lengths)
            is_blank = lengths == 0
            decoded = inference.decode_batch(
                source=tf.pad(ids.to_tensor(), [[0, 0], [0, 1]]),
                lengths=tf.maximum(lengths, 1),
                limits=tf.where(is_blank, 1, config.step_limit(lengths)),
                seeds=inference.first_seed + tf.range(tf.size(lengths, tf.int64)),
                best_only=True,
            )
            return {
                "translation": tf.where(is_blank, "", text.decode(decoded.ids[:, 0]))[:-1],
                "score": tf.where(is_blank, 0.0, decoded.scores[:, 0])[:-1],
            }

        self.serve = tf.function(
            lambda text: translate(text),
            input_signature=[tf.TensorSpec([None], tf.string, "text")],
            autograph=False,
        )


def export(folder: ModelFolder, settings: TranslationSettings, export_dir: Path) -> Exported:
    """Writes the next numbered version under `export_dir`."""
    model = folder.load_model(settings)
    inference = Inference(model, [side.vocabulary for side in folder.sides], settings)
    tokenizer = folder.tokenizer()
    text = GraphText(tokenizer, inference.source, inference.target)
    servable = _Servable(inference, list(model.weights), text)
    imports = ["tensorflow", "tensorflow_text"] if text.needs_tensorflow_text else ["tensorflow"]
    about = {
        "signature": "serving_default: text -> translation, score",
        "text": _describe_text(folder, tokenizer.has_subword_model),
        "imports": imports,
        "src": folder.text.src,
        "tgt": folder.text.tgt,
        "decoding": settings.decoding.values(),
    }
    return write_version(servable, export_dir, about)


def _describe_text(folder: ModelFolder, has_subword_model: bool) -> str:
    text = folder.text
    if text.subword_option == "spm" and has_subword_model and not text.tokenized:
        return "Takes raw text and returns raw text."
    description = (
        "Takes and returns tokenised text, as `nmt-nas translate --tokenized` does: words between "
        "spaces, split as in training, with composed accents (NFC)."
    )
    if not text.tokenized:
        description += " Training used Moses's tokens, with its escapes such as &apos;."
    if text.subword_option and has_subword_model:
        description += " Subwords are split and joined inside the graph."
    elif text.subword_option:
        description += " The input must already be split into subwords; the output is joined."
    return description
