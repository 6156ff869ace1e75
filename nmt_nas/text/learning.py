"""Learns a data folder's subwords and vocabularies from its training split."""

import collections
import itertools
import logging
from collections.abc import Sequence
from pathlib import Path

from nmt_nas.errors import InputError
from nmt_nas.text import sizing, subwords
from nmt_nas.text.config import SIDES, SOURCE, TARGET
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.lines import read_lines
from nmt_nas.text.prepare_config import AUTO, DEFAULT_SUBWORDS, PrepareConfig
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import SPECIAL_TOKENS, Vocabulary, count_tokens

_log = logging.getLogger(__name__)


def learn_tokenizer(folder: DataFolder, config: PrepareConfig) -> Tokenizer:
    """Learns from the training files while they still hold words."""
    option = folder.config.subword_option
    if not option:
        return Tokenizer(folder.config)
    _log.info("Learning subwords.")
    files = folder.files("train")
    separate = config.subword_sides == "separate"
    sizes = [DEFAULT_SUBWORDS, DEFAULT_SUBWORDS]
    if config.vocab_size == AUTO:
        source, target = map(sizing.count_characters, files)
        if not config.subword_sides and sizing.share_little(source, target):
            _log.info("The two sides share few characters, so each gets its own subwords.")
            separate = True
        texts = [source, target] if separate else [source + target]
        sizes = list(map(sizing.auto_size, texts))
        _log.info("--vocab_size=auto chooses %s.", " and ".join(map(str, sizes)))
    elif config.vocab_size:
        sizes = [int(config.vocab_size), int(config.vocab_size)]
    if separate:
        return Tokenizer(folder.config, *(_learn(option, [files[s]], sizes[s]) for s in SIDES))
    return Tokenizer(folder.config, _learn(option, files, sizes[0]))


def _learn(option: str, files: Sequence[Path], size: int) -> bytes:
    model = subwords.learn(option, itertools.chain.from_iterable(map(read_lines, files)), size)
    if option == "bpe":
        learnt = len(subwords.bpe_merges(model))
    else:
        learnt = len(subwords.pieces(model)) + len(SPECIAL_TOKENS) - len(subwords.BYTE_PIECES)
    if learnt < size:
        _log.info("The text is too small for %d subwords, so they shrink to %d.", size, learnt)
    return model


def learn_vocabularies(
    folder: DataFolder, config: PrepareConfig, tokenizer: Tokenizer
) -> list[Vocabulary]:
    """Learns from the training files once they hold tokens."""
    files = folder.files("train")
    counts = [count_tokens(path) for path in files]
    if len(tokenizer.file_names) == 1:  # One model for both languages, so one vocabulary.
        joint = counts[SOURCE] + counts[TARGET]
        counts = [joint, joint]
    option = folder.config.subword_option
    if option == "spm":
        if config.min_count > 1:
            _log.warning("--min_count has no effect on SentencePiece, which keeps every piece.")
        return [_all_pieces(tokenizer.subword_models[side], counts[side]) for side in SIDES]
    vocabularies = []
    for side in SIDES:
        size = 0 if option else _most_words(config, files[side])
        vocabulary = Vocabulary.from_counts(counts[side], config.min_count, size)
        if len(vocabulary) == len(SPECIAL_TOKENS):
            raise InputError(
                "No word is left in the vocabulary. Check --min_count and --vocab_size."
            )
        vocabularies.append(vocabulary)
    return vocabularies


def _all_pieces(model: bytes, counts: collections.Counter[str]) -> Vocabulary:
    """A piece that training never uses may still be part of new text."""
    every = collections.Counter({piece: counts[piece] for piece in subwords.pieces(model)})
    return Vocabulary.from_counts(every, min_count=0)


def _most_words(config: PrepareConfig, path: Path) -> int:
    if config.vocab_size == AUTO:
        return sizing.auto_size(sizing.count_characters(path))
    return int(config.vocab_size)
