"""From raw text to a model's tokens, and back."""

import dataclasses
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from nmt_nas.files import replacing
from nmt_nas.text import subwords
from nmt_nas.text.config import TextConfig
from nmt_nas.text.lines import BYTE_ORDER_MARK

# In users' text, a literal <s> or </s> is a word like any other, so it is escaped as Moses would.
ESCAPES = (("<s>", "&lt;s&gt;"), ("</s>", "&lt;/s&gt;"))


def normalize(line: str) -> str:
    """Composes accents, and turns every run of white space into one space."""
    return " ".join(unicodedata.normalize("NFC", line.replace(BYTE_ORDER_MARK, "")).split())


class Moses:
    """Moses's tokens, with its escapes such as &apos;, as in the tutorial's data."""

    def __init__(self, language: str) -> None:
        import sacremoses  # It takes half a second, which --help should not.

        self._tokenizer = sacremoses.MosesTokenizer(language.lower())
        self._detokenizer = sacremoses.MosesDetokenizer(language.lower())

    def tokenize(self, line: str) -> str:
        return str(self._tokenizer.tokenize(line, return_str=True))

    def detokenize(self, words: str) -> str:
        return str(self._detokenizer.detokenize(words.split()))


class Tokenizer:
    """Moses tokens, then BPE if any. SentencePiece reads raw text, so it needs no Moses."""

    def __init__(self, config: TextConfig, subword_model: bytes = b"") -> None:
        self.config, self.subword_model = config, subword_model
        uses_moses = not config.tokenized and config.subword_option != "spm"
        self._moses = [Moses(config.src), Moses(config.tgt)] if uses_moses else None
        # Moses splits the markers up, and SentencePiece never makes them from text.
        self.escapes = ESCAPES if config.tokenized and config.subword_option != "spm" else ()
        self.segment = subwords.segmenter(
            config.subword_option if subword_model else "", subword_model
        )

    @classmethod
    def read(cls, folder: Path, config: TextConfig) -> Self:
        option = config.subword_option
        return cls(config, (folder / subwords.MODEL_FILES[option]).read_bytes() if option else b"")

    def write(self, folder: Path) -> None:
        if self.subword_model:
            with replacing(folder / subwords.MODEL_FILES[self.config.subword_option]) as partial:
                partial.write_bytes(self.subword_model)

    def for_text(self, tokenized: bool) -> "Tokenizer":
        return Tokenizer(dataclasses.replace(self.config, tokenized=tokenized), self.subword_model)

    def words(self, line: str, side: int = 0) -> str:
        """The line as `segment` takes it. Side 0 is the source."""
        line = normalize(line)
        # Moses tells a full stop from an abbreviation by case, so lower-casing comes after it.
        line = self._moses[side].tokenize(line) if self._moses else line
        line = line.lower() if self.config.lowercase else line
        for marker, escaped in self.escapes:
            line = line.replace(marker, escaped)
        return line

    def encode(self, line: str) -> list[str]:
        return self.segment(self.words(line))

    def decode(self, tokens: Sequence[str]) -> str:
        words = subwords.join(self.config.subword_option, tokens)
        for marker, escaped in self.escapes:
            words = words.replace(escaped, marker)
        return self._moses[1].detokenize(words) if self._moses else words
