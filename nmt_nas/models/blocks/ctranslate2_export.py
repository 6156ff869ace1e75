"""Exports a block model for CTranslate2, with its tokeniser beside it."""

from pathlib import Path
from typing import Any

from nmt_nas import exports
from nmt_nas.errors import InputError
from nmt_nas.models.blocks import ctranslate2_spec
from nmt_nas.models.blocks.ctranslate2_form import obstacle
from nmt_nas.models.blocks.settings import BlockFamily
from nmt_nas.text.config import MAX_TOKENS
from nmt_nas.text.vocabulary import START_TOKEN
from nmt_nas.training.checkpoints import values_of
from nmt_nas.translation.config import DecodeConfig
from nmt_nas.translation.model_folder import ModelFolder
from nmt_nas.translation.settings import TranslationSettings

_CURE = "Export it as a SavedModel, or train with --preset=stock --engine=ctranslate2."


def export(
    folder: ModelFolder, settings: TranslationSettings, export_dir: Path, quantization: str
) -> exports.Exported:
    """Writes the next numbered version under `export_dir`."""
    if not isinstance(settings, BlockFamily):
        raise InputError(f"CTranslate2 cannot run the tutorial's recurrent model. {_CURE}")
    if found := obstacle(settings.block_config):
        raise InputError(f"{found} {_CURE}")
    exports.refuse_other_format(export_dir, exports.CTRANSLATE2)

    weights = values_of(folder.load_model(settings).named_weights())
    longest = max(MAX_TOKENS, settings.decoding.step_limit(MAX_TOKENS))
    vocabularies = [side.vocabulary for side in folder.sides]
    spec = ctranslate2_spec.transformer(settings.block_config, weights, vocabularies, longest)
    spec.optimize(quantization or None)

    tokenizer = folder.tokenizer()
    kind = "tokenised" if folder.text.tokenized else "raw"
    about = {
        "format": exports.CTRANSLATE2,
        "quantization": quantization or "none",
        "signature": "serving_default: text -> translation, score",
        "text": f"Takes and returns {kind} text when it is served. The engine itself takes tokens.",
        "imports": ["ctranslate2"],
        "src": folder.text.src,
        "tgt": folder.text.tgt,
        "tokenizer": folder.text.values(),
        "decoding": settings.decoding.values(),
        "translate_batch": _options(settings.decoding),
    }
    with exports.staging(export_dir) as staged:
        spec.save(str(staged))
        tokenizer.write(staged)
        return exports.publish(staged, export_dir, about)


def _options(decoding: DecodeConfig) -> dict[str, Any]:
    """Gives the keywords of the engine's `translate_batch` that are nearest to our decoding."""
    is_beam = decoding.hypotheses > 1
    options: dict[str, Any] = {
        "beam_size": decoding.hypotheses,
        "length_penalty": decoding.length_penalty_weight if is_beam else 0.0,
        "no_repeat_ngram_size": decoding.no_repeat_ngram_size,
        "suppress_sequences": [[START_TOKEN]],
        # By default, the engine forbids an empty translation and cuts a long source.
        "min_decoding_length": 0,
        "max_input_length": 0,
    }
    if decoding.infer_mode == "sample":
        options |= {"sampling_topk": 0, "sampling_temperature": decoding.sampling_temperature}
    return options
