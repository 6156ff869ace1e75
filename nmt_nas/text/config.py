"""Settings for tokenising and batching. Imports no TensorFlow."""

import dataclasses
from typing import Self

from nmt_nas.settings import Config, setting
from nmt_nas.text.languages import is_unspaced, language_of

MAX_TOKENS = 2000  # In a sentence. Attention's cost grows with its square.
SOURCE = 0
TARGET = 1
SIDES = (SOURCE, TARGET)


@dataclasses.dataclass(frozen=True)
class TextConfig(Config):
    """Text"""

    src: str = setting("", "Source language code, which is also its files' suffix.")
    tgt: str = setting("", "Target language code, which is also its files' suffix.")
    tokenized: bool = setting(False, "The text is already split into words by spaces.")
    lowercase: bool = setting(False, "Lower-case all text.")
    subword_option: str = setting(
        "", "Subwords: none, BPE or SentencePiece.", choices=("", "bpe", "spm")
    )
    src_language: str = setting("", "The source's language, if --src is only a suffix.")
    tgt_language: str = setting("", "The target's language, if --tgt is only a suffix.")

    @property
    def suffixes(self) -> tuple[str, str]:
        return self.src, self.tgt

    @property
    def languages(self) -> tuple[str, str]:
        """Each side's language, as its shortest code."""
        source = language_of(self.src_language or self.src)
        target = language_of(self.tgt_language or self.tgt)
        return source, target

    @property
    def moses_languages(self) -> tuple[str, str]:
        """The names under which Moses looks up each side's rules.

        `prepare` saves both languages. A folder of version 1 has none, and its text was split
        under the suffix as it stands, even one that Moses does not know, such as en-US.
        """
        source = language_of(self.src_language) or self.src.lower()
        target = language_of(self.tgt_language) or self.tgt.lower()
        return source, target

    @property
    def scores_characters(self) -> bool:
        """A target without spaces is one word a line, which would make every BLEU 0."""
        return not self.tokenized and is_unspaced(self.languages[TARGET])

    def with_languages(self) -> Self:
        """Gives these settings with both languages spelled out, as a new folder saves them."""
        source, target = self.languages
        return dataclasses.replace(self, src_language=source, tgt_language=target)


@dataclasses.dataclass(frozen=True)
class BatchConfig(Config):
    """Batches"""

    batch_size: int = setting(128, "Sentence pairs in a batch.", at_least=1)
    src_max_len: int = setting(50, "Cut longer training sources; 0 cuts none.", at_least=0)
    tgt_max_len: int = setting(50, "Cut longer training targets; 0 cuts none.", at_least=0)
    num_buckets: int = setting(5, "Length buckets, to batch like with like.", at_least=1)
