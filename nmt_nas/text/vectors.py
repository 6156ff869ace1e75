"""Pretrained word vectors in the GloVe and word2vec text formats."""

from pathlib import Path

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.text.lines import read_lines, split_tokens
from nmt_nas.text.vocabulary import SPECIAL_TOKENS, Vocabulary


def read_vectors(path: Path, vocabulary: Vocabulary) -> np.ndarray:
    """[vocabulary, width], zero for the special tokens. Lines of another width are skipped."""
    words = vocabulary.tokens[len(SPECIAL_TOKENS) :]
    wanted = set(words)
    vectors: dict[str, np.ndarray] = {}
    width = 0
    for number, line in enumerate(read_lines(path), start=1):
        word, *fields = split_tokens(line) or [""]
        try:
            if not width and len(fields) == 1:
                width = int(fields[0])  # A word2vec header: the count and the width.
                continue
            width = width or len(fields)
            if len(fields) == width and word in wanted:
                vectors[word] = np.array(fields, dtype=np.float32)
        except ValueError:
            raise InputError(f"{path}, line {number}: expected numbers after {word!r}.") from None
    if missing := [word for word in words if word not in vectors]:
        raise InputError(
            f"{path} has no vector for {len(missing)} of the vocabulary's words, such as "
            f"{missing[0]!r}. Add them there, or take them out of the vocabulary."
        )
    special = [np.zeros(width, np.float32)] * len(SPECIAL_TOKENS)
    return np.stack([*special, *(vectors[word] for word in words)])
