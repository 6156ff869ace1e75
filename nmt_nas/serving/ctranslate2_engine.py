"""Runs an export of --format=ctranslate2, with the tokeniser beside it. Imports no TensorFlow."""

from collections.abc import Mapping, Sequence

import ctranslate2

from nmt_nas.errors import InputError
from nmt_nas.exports import Exported
from nmt_nas.serving.servable import Column, Instance, Prediction
from nmt_nas.text.config import MAX_TOKENS, TextConfig
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.translation.config import DecodeConfig


class CTranslate2Engine:
    inputs: Mapping[str, Column] = {"text": Column("DT_STRING", "text:0")}
    outputs: Mapping[str, Column] = {
        "translation": Column("DT_STRING", "translation:0"),
        "score": Column("DT_FLOAT", "score:0"),
    }

    def __init__(self, export: Exported, lanes: int) -> None:
        path = export.saved_model
        try:
            self._options = export.about["translate_batch"]
            text = TextConfig.from_values(export.about["tokenizer"])
            self._translator = ctranslate2.Translator(
                str(path), inter_threads=lanes, intra_threads=1
            )
        except (KeyError, RuntimeError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error}") from None
        self._tokenizer = Tokenizer.read(path, text)
        self._decoding = DecodeConfig.from_values(export.about["decoding"])
        self.lanes = lanes

    def predict(self, instances: Sequence[Instance]) -> list[Prediction]:
        cut = self._decoding.src_max_len_infer or None
        sources = [self._tokenizer.encode(instance["text"])[:cut] for instance in instances]
        if max(map(len, sources)) > MAX_TOKENS:
            raise InputError("A text has too many tokens.")
        limits = [self._decoding.step_limit(len(source)) for source in sources]
        results = self._translator.translate_batch(
            sources, max_decoding_length=max(limits), return_scores=True, **self._options
        )
        return [
            {
                "translation": self._tokenizer.decode(result.hypotheses[0][:limit]),
                "score": result.scores[0],
            }
            for result, limit in zip(results, limits, strict=True)
        ]
