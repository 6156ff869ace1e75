"""Makes a data folder from parallel text, one line at a time."""

import collections
import contextlib
import dataclasses
import itertools
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nmt_nas.errors import InputError
from nmt_nas.files import new_data_folder, write_json, write_lines
from nmt_nas.settings import Config, setting
from nmt_nas.text import subwords
from nmt_nas.text.config import TextConfig
from nmt_nas.text.data_folder import FORMAT_VERSION, SETTINGS_FILE, DataFolder
from nmt_nas.text.lines import read_lines, read_pairs, side_path, split_tokens
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import SPECIAL_TOKENS, UNKNOWN_ID, Vocabulary, count_tokens

_log = logging.getLogger(__name__)
_DEFAULT_SUBWORDS = 8000


@dataclasses.dataclass(frozen=True)
class PrepareConfig(Config):
    """Corpus"""

    train_prefix: str = setting("", "Training text is in <prefix>.<language>, or its .gz.")
    dev_prefix: str = setting("", "Development text, on which rewards and winners are chosen.")
    test_prefix: str = setting("", "Test text, if any.")
    vocab_size: int = setting(
        0,
        f"Most words a side, BPE merges or pieces; 0 is all words or {_DEFAULT_SUBWORDS} subwords.",
        at_least=0,
    )
    min_count: int = setting(1, "Rarer tokens become <unk>.", at_least=1)
    vocab_prefix: str = setting("", "Use the vocabularies in <prefix>.<language> instead.")
    max_length: int = setting(
        0, "Drop training pairs with more words a side; 0 keeps all.", at_least=0
    )
    max_length_ratio: float = setting(
        0.0, "Drop those whose lengths differ by a larger factor.", at_least=0
    )
    dev_every: int = setting(
        0, "Move every nth training pair to dev, instead of --dev_prefix.", at_least=0
    )

    def keeps(self, source: str, target: str) -> bool:
        shorter, longer = sorted(len(split_tokens(line)) for line in (source, target))
        too_long = 0 < self.max_length < longer
        return not (too_long or 0 < self.max_length_ratio < longer / shorter)


def prepare(folder: Path, text: TextConfig, config: PrepareConfig) -> dict[str, Any]:
    """Writes the folder and returns a summary. An existing folder is never changed."""
    text.require("src", "tgt")
    config.require("train_prefix", *(() if config.dev_every else ("dev_prefix",)))
    if config.dev_every and config.dev_prefix:
        raise InputError("Give --dev_prefix or --dev_every, not both.")
    if text.src == text.tgt or not all(re.fullmatch(r"[\w.-]+", s) for s in (text.src, text.tgt)):
        raise InputError("--src and --tgt must be two different file suffixes, such as de and en.")
    settings = {**text.values(), **config.values()}
    with new_data_folder(folder, SETTINGS_FILE) as scratch:
        summary = _build(DataFolder(scratch, text), config)
        content = {"settings": settings, "summary": summary}
        write_json(scratch / SETTINGS_FILE, FORMAT_VERSION, content)
    return summary


def _build(folder: DataFolder, config: PrepareConfig) -> dict[str, Any]:
    text = folder.config
    prefixes = {"train": config.train_prefix, "dev": config.dev_prefix, "test": config.test_prefix}
    inputs = {
        split: (side_path(prefix, text.src), side_path(prefix, text.tgt))
        for split, prefix in prefixes.items()
        if prefix
    }
    # A quick first pass, so that a missing or misaligned file fails before any slow work.
    totals = {split: sum(1 for _ in read_pairs(*paths)) for split, paths in inputs.items()}
    given = [
        Vocabulary.read(side_path(config.vocab_prefix, language))
        for language in (text.src, text.tgt)
        if config.vocab_prefix
    ]
    splits = [split for split in prefixes if split in inputs or split == "dev"]
    tokenizer = Tokenizer(text)
    tallies: dict[str, collections.Counter[str]] = {
        split: collections.Counter(pairs=0, dropped_for_an_empty_side=0) for split in splits
    }
    with contextlib.ExitStack() as stack:
        files = {
            split: [
                stack.enter_context(path.open("w", encoding="utf-8"))
                for path in folder.files(split)
            ]
            for split in splits
        }
        for origin, paths in inputs.items():
            _log.info("Tokenising %s: %d lines.", origin, totals[origin])
            for split, pair in _words(tokenizer, config, origin, paths, tallies[origin]):
                tallies[split]["pairs"] += 1
                for file, line in zip(files[split], pair, strict=True):
                    file.write(f"{line}\n")
    for split in splits:
        if not tallies[split]["pairs"]:
            raise InputError(f"No {split} pair with text on both sides is left.")

    if text.subword_option:
        _log.info("Learning subwords.")
        lines = itertools.chain.from_iterable(map(read_lines, folder.files("train")))
        size = config.vocab_size or _DEFAULT_SUBWORDS
        tokenizer = Tokenizer(text, subwords.learn(text.subword_option, lines, size))
        tokenizer.write(folder.path)
        for path in itertools.chain.from_iterable(map(folder.files, splits)):
            write_lines(path, (" ".join(tokenizer.segment(line)) for line in read_lines(path)))

    counts = [count_tokens(path) for path in folder.files("train")]
    if given:
        vocabularies = given
    elif text.subword_option:  # One model for both languages, so one vocabulary.
        vocabularies = [Vocabulary.from_counts(counts[0] + counts[1], config.min_count)] * 2
    else:
        vocabularies = [
            Vocabulary.from_counts(c, config.min_count, config.vocab_size) for c in counts
        ]
    for vocabulary, path in zip(vocabularies, folder.files("vocab"), strict=True):
        if len(vocabulary) == len(SPECIAL_TOKENS):
            raise InputError(
                "No word is left in the vocabulary. Check --min_count and --vocab_size."
            )
        vocabulary.write(path)

    summary: dict[str, Any] = {
        "vocab_size": dict(zip((text.src, text.tgt), map(len, vocabularies), strict=True))
    }
    for split in splits:
        rates = map(_unknown_rate, folder.files(split), vocabularies)
        summary[split] = {
            **tallies[split],
            "unknown_rate": dict(zip((text.src, text.tgt), rates, strict=True)),
        }
    return summary


def _words(
    tokenizer: Tokenizer,
    config: PrepareConfig,
    split: str,
    paths: tuple[Path, Path],
    tally: collections.Counter[str],
) -> Iterator[tuple[str, tuple[str, str]]]:
    """The pairs that are kept, each with the split that it goes to. Counts the others."""
    kept = 0
    for source, target in read_pairs(*paths):
        pair = tokenizer.words(source, 0), tokenizer.words(target, 1)
        if not all(pair):
            tally["dropped_for_an_empty_side"] += any(pair)
        elif split == "train" and not config.keeps(*pair):
            tally["dropped_for_length"] += 1
        else:
            kept += 1
            is_moved = split == "train" and config.dev_every and kept % config.dev_every == 0
            yield "dev" if is_moved else split, pair


def _unknown_rate(path: Path, vocabulary: Vocabulary) -> float:
    counts = count_tokens(path)
    ids = zip(vocabulary.encode(counts), counts.values(), strict=True)
    return round(sum(count for index, count in ids if index == UNKNOWN_ID) / counts.total(), 4)
