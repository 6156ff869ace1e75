"""Settings for tokenising and batching. Imports no TensorFlow."""

import dataclasses
import re

from nmt_nas.settings import Config, setting

MAX_TOKENS = 2000  # In a sentence. Attention's cost grows with its square.
# Chinese, Japanese, Thai, Lao, Khmer and Burmese, in the codes of ISO 639-1 and 639-3.
_UNSPACED = re.compile(r"(zh|zho|cmn|yue|ja|jpn|th|tha|lo|lao|km|khm|my|mya)([-_].*)?", re.I)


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

    @property
    def scores_characters(self) -> bool:
        """A target without spaces is one word a line, which would make every BLEU 0."""
        return not self.tokenized and bool(_UNSPACED.fullmatch(self.tgt))


@dataclasses.dataclass(frozen=True)
class BatchConfig(Config):
    """Batches"""

    batch_size: int = setting(128, "Sentence pairs in a batch.", at_least=1)
    src_max_len: int = setting(50, "Cut longer training sources; 0 cuts none.", at_least=0)
    tgt_max_len: int = setting(50, "Cut longer training targets; 0 cuts none.", at_least=0)
    num_buckets: int = setting(5, "Length buckets, to batch like with like.", at_least=1)
