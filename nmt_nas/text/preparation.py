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

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.files import write_json, write_lines
from nmt_nas.folders import new_data_folder
from nmt_nas.settings import Config, setting
from nmt_nas.text import subwords
from nmt_nas.text.config import MAX_TOKENS, TextConfig
from nmt_nas.text.data_folder import FORMAT_VERSION, SETTINGS_FILE, DataFolder
from nmt_nas.text.lines import is_blank, read_lines, side_path, split_tokens
from nmt_nas.text.sources import TwoColumns, TwoFiles
from nmt_nas.text.summary import describe_splits
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import SPECIAL_TOKENS, Vocabulary, count_tokens

_log = logging.getLogger(__name__)
_DEFAULT_SUBWORDS = 8000
_SOURCE_FLAGS = (
    ("train_prefix", "tsv_file"),
    ("dev_prefix", "dev_size", "dev_every"),
    ("test_prefix", "test_size"),
)
Source = TwoFiles | TwoColumns
Tallies = dict[str, collections.Counter[str]]  # By split.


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
    dev_size: int = setting(0, "Or move this many, chosen at random.", at_least=0)
    test_size: int = setting(0, "The same for test, instead of --test_prefix.", at_least=0)
    tsv_file: str = setting("", "Training text as source, tab, target, instead of --train_prefix.")
    tsv_quoting: str = setting(
        "",
        "Whether a spreadsheet put quotes around its cells.",
        choices=("", "spreadsheet", "none"),
    )

    def check_sources(self) -> None:
        """Each split has one source, and only test may have none."""
        for names in _SOURCE_FLAGS:
            if len(given := [name for name in names if getattr(self, name)]) > 1:
                raise InputError(f"Give --{given[0]} or --{given[1]}, not both.")
            if not given and "test_prefix" not in names:
                raise InputError(f"Missing --{', or --'.join(names)}.")

    def keeps(self, source: str, target: str) -> bool:
        shorter, longer = sorted(len(split_tokens(line)) for line in (source, target))
        too_long = 0 < self.max_length < longer
        return not (too_long or 0 < self.max_length_ratio < longer / shorter)


def prepare(folder: Path, text: TextConfig, config: PrepareConfig) -> dict[str, Any]:
    """Writes the folder and returns a summary. An existing folder is never changed."""
    text.require("src", "tgt")
    config.check_sources()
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
    given = [
        Vocabulary.read(side_path(config.vocab_prefix, language))
        for language in (text.src, text.tgt)
        if config.vocab_prefix
    ]
    tallies = _write_words(folder, config)
    splits = list(tallies)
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

    described = describe_splits(folder, splits, vocabularies)
    return {
        "vocab_size": dict(zip((text.src, text.tgt), map(len, vocabularies), strict=True)),
        **{split: {**tallies[split], **described[split]} for split in splits},
    }


def _write_words(folder: DataFolder, config: PrepareConfig) -> Tallies:
    """Writes each split's files, before any subwords."""
    languages = (folder.config.src, folder.config.tgt)
    prefixes = {"train": config.train_prefix, "dev": config.dev_prefix, "test": config.test_prefix}
    sources: dict[str, Source] = {s: TwoFiles(p, languages) for s, p in prefixes.items() if p}
    if config.tsv_file:
        table = TwoColumns(Path(config.tsv_file).expanduser(), languages, config.tsv_quoting)
        sources = {"train": table, **sources}
    # A quick first pass, so that a missing or misaligned file fails before any slow work.
    totals = {split: _count_usable(split, source) for split, source in sources.items()}
    moved = _choose_moved(totals["train"], config)
    splits = ["train", "dev", *["test"] * bool(config.test_prefix or config.test_size)]
    tallies = {split: collections.Counter(pairs=0, dropped_for_an_empty_side=0) for split in splits}
    tokenizer = Tokenizer(folder.config)
    with contextlib.ExitStack() as stack:
        files = {
            split: [stack.enter_context(p.open("w", encoding="utf-8")) for p in folder.files(split)]
            for split in splits
        }
        for origin, source in sources.items():
            _log.info("Tokenising %s: %d pairs.", origin, totals[origin])
            pairs = _kept_pairs(tokenizer, config, origin, source, moved, tallies[origin])
            for split, pair in pairs:
                tallies[split]["pairs"] += 1
                for file, line in zip(files[split], pair, strict=True):
                    file.write(f"{line}\n")
    for split in splits:
        if not tallies[split]["pairs"]:
            raise InputError(f"No {split} pair with text on both sides is left.")
    return tallies


def _is_usable(pair: tuple[str, str]) -> bool:
    return not any(
        is_blank(line) or len(line.split(None, MAX_TOKENS)) > MAX_TOKENS for line in pair
    )


def _count_usable(split: str, source: Source) -> int:
    """An overlong training pair is dropped. To drop one from dev or test would change scores."""
    count = 0
    for number, pair in enumerate(source.pairs(), start=1):
        count += (is_usable := _is_usable(pair))
        for name, line in zip(source.names, pair, strict=True) if not is_usable else ():
            if split != "train" and len(line.split()) > MAX_TOKENS:
                raise InputError(f"{name}, line {number}: over {MAX_TOKENS} words long.")
    return count


def _choose_moved(usable: int, config: PrepareConfig) -> dict[int, str]:
    """The splits that some of the usable training pairs go to, by their index."""
    splits = ["dev"] * min(config.dev_size, usable) + ["test"] * min(config.test_size, usable)
    if splits and len(splits) >= usable:
        raise InputError(
            f"--dev_size and --test_size leave none of the {usable} pairs to train on."
        )
    # The order is drawn first, so that adding a test set leaves the dev set as it was.
    order = np.random.RandomState(0).permutation(usable if splits else 0)
    return dict(zip(order[: len(splits)].tolist(), splits, strict=True))


def _kept_pairs(
    tokenizer: Tokenizer,
    config: PrepareConfig,
    origin: str,
    source: Source,
    moved: dict[int, str],
    tally: collections.Counter[str],
) -> Iterator[tuple[str, tuple[str, str]]]:
    """The pairs that are kept, as words, each with the split that it goes to. Counts the others."""
    usable, kept = itertools.count(), itertools.count(1)
    for lines in source.pairs():
        if not _is_usable(lines):
            sides = [not is_blank(line) for line in lines]
            tally["dropped_for_length" if all(sides) else "dropped_for_an_empty_side"] += any(sides)
            continue
        split = moved.get(next(usable), origin) if origin == "train" else origin
        pair = tokenizer.words(lines[0], 0), tokenizer.words(lines[1], 1)
        if not all(pair):
            tally["dropped_for_an_empty_side"] += 1
        elif split == "train" and not config.keeps(*pair):
            tally["dropped_for_length"] += 1
        else:
            is_nth = split == "train" and config.dev_every and next(kept) % config.dev_every == 0
            yield "dev" if is_nth else split, pair
