"""SentencePiece of another size than a data folder's, learnt from the same training text."""

import collections
import contextlib
import functools
import itertools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import sentencepiece

from nmt_nas.errors import InputError
from nmt_nas.files import digest_of, replacing
from nmt_nas.runtime import cache_home
from nmt_nas.text import sizing, subwords
from nmt_nas.text.config import SIDES
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.lines import read_lines, split_tokens
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import SPECIAL_TOKENS, Vocabulary

_log = logging.getLogger(__name__)


class Pieces(NamedTuple):
    tokenizer: Tokenizer
    vocabularies: list[Vocabulary]  # The source's and the target's.


def can_rescale(folder: DataFolder) -> bool:
    return folder.config.subword_option == "spm" and folder.has_raw_text


def rescaled(folder: DataFolder, scale: float) -> Pieces:
    """Gives about `scale` times the folder's pieces."""
    if not can_rescale(folder):
        raise InputError(
            f"--vocab_scale needs SentencePiece: prepare {folder.path.name} anew, with "
            "--subword_option=spm."
        )
    return _rescaled(folder, folder.tokenizer().subword_models, scale)


@functools.lru_cache(maxsize=8)
def _rescaled(folder: DataFolder, models: tuple[bytes, bytes], scale: float) -> Pieces:
    learnt = {}
    for model in set(models):
        files = [folder.files("train")[side] for side in SIDES if models[side] == model]
        characters = sum(map(sizing.count_characters, files), collections.Counter[str]())
        own_pieces = len(subwords.pieces(model)) - len(subwords.BYTE_PIECES)
        size = max(round(scale * own_pieces), len(characters) + len(SPECIAL_TOKENS) + 1)
        learnt[model] = _learn_once(files, size)
    new_models = [learnt[model] for model in models]
    vocabularies = [Vocabulary([*SPECIAL_TOKENS, *subwords.pieces(one)]) for one in new_models]
    return Pieces(Tokenizer(folder.config, *new_models), vocabularies)


def _learn_once(files: Sequence[Path], size: int) -> bytes:
    """Learning is in no budget, and a search's driver, its workers and `train` all need it."""
    name = f"{digest_of(files)}-{size}-{sentencepiece.__version__}.model"
    kept = cache_home() / "pieces" / name
    with contextlib.suppress(OSError):
        if subwords.is_well_formed("spm", model := kept.read_bytes()):
            return model

    _log.info("Learning a vocabulary of %s pieces.", f"{size:,}")
    lines = itertools.chain.from_iterable(map(read_lines, files))
    words = (subwords.join("spm", split_tokens(line)) for line in lines)
    model = subwords.learn("spm", words, size)
    with contextlib.suppress(OSError):  # The next process can learn it again.
        kept.parent.mkdir(parents=True, exist_ok=True)
        with replacing(kept) as partial:
            partial.write_bytes(model)
    return model
