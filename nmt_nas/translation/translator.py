"""Translates text with a trained model."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nmt_nas.models.gnmt.config import Settings
from nmt_nas.training.devices import count_lanes
from nmt_nas.translation.inference import Inference
from nmt_nas.tutorial.folder import open_model_folder

_log = logging.getLogger(__name__)


class Translator:
    def __init__(
        self,
        model_dir: str | Path,
        tokenized: bool | None = None,
        *,
        kind: type[Settings] = Settings,
        **decoding: Any,
    ) -> None:
        """Loads the newest checkpoint or, after early stopping, the best.

        Args:
          model_dir: a model folder, ours or the tutorial's. Nothing is written to it.
          tokenized: whether text goes in and out as tokens; by default, as in the training data.
          kind: for a model of `transga`, its `TransformerSettings`.
          **decoding: settings of `DecodeConfig`, which override the saved ones.
        """
        folder = open_model_folder(Path(model_dir), kind)
        settings = folder.settings.with_decoding(decoding)
        self._inference = Inference.load(folder, settings, lanes=count_lanes())
        tokenizer = folder.tokenizer()
        self.tokenizer = tokenizer if tokenized is None else tokenizer.for_text(tokenized)
        if folder.text.subword_option and not tokenizer.subword_model:
            _log.info("%s has no subword model: give input that is split into subwords.", model_dir)
        self._lines_read = 0

    def translate(self, lines: Sequence[str]) -> list[str]:
        """One line for each line, and a blank one for a blank one."""
        sentences = list(map(self.tokenizer.encode, lines))
        outputs = self._inference.translate(sentences, self._lines_read)
        self._lines_read += len(lines)
        return [self.tokenizer.decode(tokens) for tokens in outputs]
