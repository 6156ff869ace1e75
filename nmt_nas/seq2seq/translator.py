"""Translates text with a trained model."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nmt_nas.errors import InputError
from nmt_nas.seq2seq.config import DecodeConfig, Settings
from nmt_nas.seq2seq.inference import Inference
from nmt_nas.seq2seq.model import Seq2Seq
from nmt_nas.seq2seq.model_folder import ModelFolder
from nmt_nas.settings import describe_changes
from nmt_nas.training import checkpoints

_log = logging.getLogger(__name__)
MAX_TOKENS = 2000


class Translator:
    def __init__(
        self, model_dir: str | Path, tokenized: bool | None = None, **decoding: Any
    ) -> None:
        """Loads the newest checkpoint.

        Args:
          model_dir: a model folder. Nothing is written to it.
          tokenized: whether text goes in and out as tokens; by default, as in the training data.
          **decoding: settings of `DecodeConfig`, which override the saved ones.
        """
        if unknown := set(decoding) - set(DecodeConfig.names()):
            raise InputError(f"Not a decoding setting: {', '.join(sorted(unknown))}.")
        folder = ModelFolder.open(Path(model_dir))
        settings = Settings.from_values(folder.settings.values(), decoding)
        for change in describe_changes(folder.settings.values(), decoding).values():
            _log.info("Using %s.", change)
        if decoding.get("beam_width") and settings.decoding.infer_mode != "beam_search":
            _log.warning("--beam_width has no effect without --infer_mode=beam_search.")
        prefixes = checkpoints.list_checkpoints(folder.path)
        if not prefixes:
            raise InputError(f"{folder.path} has no checkpoint yet.")

        tokenizer = folder.tokenizer()
        self.tokenizer = tokenizer if tokenized is None else tokenizer.for_text(tokenized)
        sides = folder.sides()
        model = Seq2Seq.for_sides(settings.model, sides)
        checkpoints.assign(model.named_weights(), checkpoints.read(prefixes[-1]), prefixes[-1])
        self._inference = Inference(model, [side.vocabulary for side in sides], settings.decoding)
        self._seed = settings.training.random_seed << 32
        self._kept_tokens = settings.decoding.src_max_len_infer or None
        self._lines_read = 0

    def translate(self, lines: Sequence[str]) -> list[str]:
        """One line for each line, and a blank one for a blank one."""
        sentences = [self.tokenizer.encode(line)[: self._kept_tokens] for line in lines]
        for number, tokens in enumerate(sentences, start=self._lines_read + 1):
            if len(tokens) > MAX_TOKENS:
                raise InputError(
                    f"Input line {number} has {len(tokens)} tokens; the limit is {MAX_TOKENS}. "
                    "Give one sentence a line, or cut lines with --src_max_len_infer."
                )
        outputs = self._inference.translate(sentences, self._seed + self._lines_read)
        self._lines_read += len(lines)
        return [self.tokenizer.decode(tokens) for tokens in outputs]
