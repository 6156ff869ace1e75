"""From raw text to a model's tokens, and back."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from nmt_nas.errors import InputError
from nmt_nas.files import replacing
from nmt_nas.text import subwords
from nmt_nas.text.config import SOURCE, TARGET, TextConfig
from nmt_nas.text.lines import normalize, open_bytes, split_tokens

# In users' text, a literal <s> or </s> is a word like any other, so it is escaped as Moses would.
ESCAPES = (("<s>", "&lt;s&gt;"), ("</s>", "&lt;/s&gt;"))
_MODEL_SUFFIXES = {"bpe": "codes", "spm": "model"}


class Moses:
    """Makes and undoes Moses's tokens, with its escapes such as &apos;, as in the tutorial."""

    def __init__(self, language: str) -> None:
        import sacremoses  # It takes half a second, which --help should not.

        self._tokenizer = sacremoses.MosesTokenizer(language)
        self._detokenizer = sacremoses.MosesDetokenizer(language)

    def tokenize(self, line: str) -> str:
        return str(self._tokenizer.tokenize(line, return_str=True))

    def detokenize(self, words: str) -> str:
        return str(self._detokenizer.detokenize(words.split()))


@functools.cache
def moses_for(language: str) -> Moses:
    return Moses(language)


class Tokenizer:
    """Splits text into Moses tokens, then by BPE if any. SentencePiece needs no Moses.

    Side 0 is the source, and side 1 the target.
    """

    def __init__(
        self, config: TextConfig, subword_model: bytes = b"", target_model: bytes = b""
    ) -> None:
        """`subword_model` serves both sides, unless the target has a `target_model` of its own."""
        self.config = config
        self.subword_models = (subword_model, target_model or subword_model)
        is_spm = config.subword_option == "spm"
        self._uses_moses = not config.tokenized and not is_spm
        # Moses splits the markers up, and SentencePiece never makes them from text.
        self.escapes = ESCAPES if config.tokenized and not is_spm else ()
        self._segmenters = {
            model: subwords.segmenter(config.subword_option, model)
            for model in set(self.subword_models)
        }

    @classmethod
    def read(cls, folder: Path, config: TextConfig) -> Self:
        """Reads the subword files of a data folder or a model folder."""
        paths = subword_paths(folder, config)
        return cls(config, *(_read_model(path, config.subword_option) for path in paths))

    def write(self, folder: Path) -> None:
        """Writes `file_names`, and removes any subword file that `read` would take instead."""
        if not self.has_subword_model:
            return
        for name, model in zip(self.file_names, self.subword_models, strict=False):
            with replacing(folder / name) as partial:
                partial.write_bytes(model)
        for name in _file_names(self.config, separate=not self._is_separate):
            (folder / name).unlink(missing_ok=True)

    @property
    def file_names(self) -> list[str]:
        """The files that `write` makes: none, one for both sides, or one for each."""
        if not self.has_subword_model:
            return []
        return _file_names(self.config, self._is_separate)

    @property
    def subword_model(self) -> bytes:
        """The source's subword model, or no bytes if there is none."""
        return self.subword_models[SOURCE]

    @property
    def has_subword_model(self) -> bool:
        return bool(self.subword_model)

    @property
    def _is_separate(self) -> bool:
        return self.subword_models[SOURCE] != self.subword_models[TARGET]

    def splits_like(self, other: "Tokenizer") -> bool:
        """Tells whether the two give the same tokens for any text, on both sides."""
        return self._rules() == other._rules()

    def _rules(self) -> tuple[object, ...]:
        moses = self.config.moses_languages if self._uses_moses else None
        return moses, self.config.lowercase, self.config.subword_option, self.subword_models

    def for_text(self, tokenized: bool) -> "Tokenizer":
        """Gives the same subwords for text that is, or is not, already split into words."""
        config = dataclasses.replace(self.config, tokenized=tokenized)
        return Tokenizer(config, *self.subword_models)

    def words(self, line: str, side: int = SOURCE) -> str:
        """Gives the line as `segment` takes it."""
        line = normalize(line)
        if self._uses_moses:
            line = moses_for(self.config.moses_languages[side]).tokenize(line)
        # Moses tells a full stop from an abbreviation by case, so lower-casing comes after it.
        if self.config.lowercase:
            line = line.lower()
        for marker, escaped in self.escapes:
            line = line.replace(marker, escaped)
        return line

    def segment(self, words: str, side: int = SOURCE) -> list[str]:
        return self._segmenters[self.subword_models[side]](words)

    def split_again(self, tokens: str, side: int) -> list[str]:
        """Takes a line that another subword model of the same kind has split."""
        return self.segment(subwords.join(self.config.subword_option, split_tokens(tokens)), side)

    def encode(self, line: str, side: int = SOURCE) -> list[str]:
        return self.segment(self.words(line, side), side)

    def decode(self, tokens: Sequence[str], side: int = TARGET) -> str:
        words = subwords.join(self.config.subword_option, tokens)
        for marker, escaped in self.escapes:
            words = words.replace(escaped, marker)
        if self._uses_moses:
            return moses_for(self.config.moses_languages[side]).detokenize(words)
        return words


def subword_paths(folder: Path, config: TextConfig) -> list[Path]:
    """Lists a folder's subword files: none, one for both sides, or the source's and target's."""
    if not config.subword_option:
        return []
    separate = any((folder / name).exists() for name in _file_names(config, separate=True))
    return [folder / name for name in _file_names(config, separate)]


def _file_names(config: TextConfig, separate: bool) -> list[str]:
    option = config.subword_option
    if separate:
        return [f"{option}.{side}.{_MODEL_SUFFIXES[option]}" for side in config.suffixes]
    return [f"{option}.{_MODEL_SUFFIXES[option]}"]


def _read_model(path: Path, option: str) -> bytes:
    with open_bytes(path) as stream:
        model = stream.read()
    damaged = InputError(f"{path} is damaged: it is not a whole subword model.")
    if option == "bpe":
        try:
            lines = model.decode("utf-8-sig").strip().split("\n")
        except UnicodeDecodeError:
            raise damaged from None
        model = "".join(line.strip(" \r") + "\n" for line in lines).encode()
    if not subwords.is_well_formed(option, model):
        raise damaged
    return model
