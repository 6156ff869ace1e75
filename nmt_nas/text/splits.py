"""Deals the user's pairs into train, dev and test, and writes them as words and as raw text."""

import collections
import contextlib
import hashlib
import itertools
import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.text.config import MAX_TOKENS, SOURCE, TARGET
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.lines import is_blank, normalize
from nmt_nas.text.prepare_config import PrepareConfig
from nmt_nas.text.sources import Source, TwoFiles, two_files
from nmt_nas.text.tokenizer import Tokenizer

_log = logging.getLogger(__name__)
Tallies = dict[str, collections.Counter[str]]  # The pairs that were kept and dropped, by split.


class _Pair(NamedTuple):
    split: str
    words: tuple[str, str]
    raw: tuple[str, str]


def write_splits(
    folder: DataFolder, config: PrepareConfig, training: Source, group_sources: bool = True
) -> Tallies:
    """Writes each split's words, before any subwords, and its raw text if the folder keeps that.

    With `group_sources`, the pairs that share a source all go to one split.
    """
    prefixes = {"dev": config.dev_prefix, "test": config.test_prefix}
    given = {
        split: two_files(prefix, folder.config) for split, prefix in prefixes.items() if prefix
    }
    # A quick first pass, so that a missing or misaligned file fails before any slow work.
    totals = {"train": sum(map(_is_usable, training.pairs()))}
    totals |= {split: _count_held_out(files) for split, files in given.items()}
    moved: dict[int, str] = {}
    if config.dev_size or config.test_size:
        groups = np.arange(totals["train"])
        if group_sources:
            groups = _source_groups(training, folder.config.lowercase)
        moved = _choose_moved(groups, config)

    tallies = {
        split: collections.Counter(pairs=0, dropped_for_an_empty_side=0) for split in config.splits
    }
    tokenizer = Tokenizer(folder.config)
    sources: dict[str, Source] = {"train": training, **given}
    with contextlib.ExitStack() as stack:
        files = {}
        for split in config.splits:
            paths = list(folder.files(split))
            if folder.has_raw_text:
                paths += folder.raw_files(split)
            files[split] = [stack.enter_context(path.open("w", encoding="utf-8")) for path in paths]
        for origin, source in sources.items():
            _log.info("Tokenising %s: %d pairs.", origin, totals[origin])
            for pair in _kept_pairs(tokenizer, config, origin, source, moved, tallies[origin]):
                tallies[pair.split]["pairs"] += 1
                for file, line in zip(files[pair.split], (*pair.words, *pair.raw), strict=False):
                    file.write(f"{line}\n")
    for split, tally in tallies.items():
        if not tally["pairs"]:
            raise InputError(f"No {split} pair with text on both sides is left.")
    return tallies


def _is_too_long(line: str) -> bool:
    return len(line.split(None, MAX_TOKENS)) > MAX_TOKENS


def _is_usable(pair: tuple[str, str]) -> bool:
    return not any(is_blank(line) or _is_too_long(line) for line in pair)


def _count_held_out(files: TwoFiles) -> int:
    """An overlong training pair is dropped. To drop one from dev or test would change scores."""
    count = 0
    for number, pair in enumerate(files.pairs(), start=1):
        for path, line in zip((files.source, files.target), pair, strict=True):
            if _is_too_long(line):
                raise InputError(f"{path}, line {number}: over {MAX_TOKENS} words long.")
        if _is_usable(pair):
            count += 1
    return count


def _source_groups(training: Source, lowercase: bool) -> np.ndarray:
    """Gives each usable pair a number, which it shares with the pairs of the same source."""
    digests = bytearray()
    for source, _ in filter(_is_usable, training.pairs()):
        source = normalize(source)
        if lowercase:
            source = source.lower()
        digests += hashlib.blake2b(source.encode(), digest_size=8).digest()
    return np.unique(np.frombuffer(digests, np.uint64), return_inverse=True)[1]


def _choose_moved(groups: np.ndarray, config: PrepareConfig) -> dict[int, str]:
    """Gives the splits that some of the usable training pairs go to, by their index."""
    none_left = InputError(
        f"--dev_size and --test_size leave none of the {len(groups)} pairs to train on."
    )
    if config.dev_size + config.test_size >= len(groups):
        raise none_left
    sizes = np.bincount(groups)
    # One order serves both splits, so that adding a test set leaves the dev set as it was.
    shuffled = groups[np.random.RandomState(0).permutation(len(groups))]
    _, first_places = np.unique(shuffled, return_index=True)
    waiting = shuffled[np.sort(first_places)]
    moved: dict[int, str] = {}
    for split, wanted in (("dev", config.dev_size), ("test", config.test_size)):
        if wanted:
            taken = _fill(waiting, sizes, wanted)
            waiting = waiting[~np.isin(waiting, taken)]
            if not len(waiting):
                raise InputError(f"{none_left} Pairs with the same source stay together.")
            indices = np.flatnonzero(np.isin(groups, taken)).tolist()
            moved |= dict.fromkeys(indices, split)
            if len(indices) != wanted:
                _log.info(
                    "%s gets %d pairs, not %d, to keep equal sources together.",
                    split.capitalize(),
                    len(indices),
                    wanted,
                )
    return moved


def _fill(waiting: np.ndarray, sizes: np.ndarray, room: int) -> list[int]:
    """Takes the groups that fit, in order. If none does, it takes the smallest."""
    taken = []
    for group in waiting:
        if sizes[group] <= room:
            taken.append(group)
            room -= sizes[group]
        if not room:
            break
    return taken or [waiting[np.argmin(sizes[waiting])]]


def _kept_pairs(
    tokenizer: Tokenizer,
    config: PrepareConfig,
    origin: str,
    source: Source,
    moved: dict[int, str],
    tally: collections.Counter[str],
) -> Iterator[_Pair]:
    """Yields the pairs that are kept, each with the split that it goes to. Counts the others."""
    usable = itertools.count()
    kept = itertools.count(1)
    for lines in source.pairs():
        if all(map(is_blank, lines)):
            continue
        if not _is_usable(lines):
            is_empty = any(map(is_blank, lines))
            tally["dropped_for_an_empty_side" if is_empty else "dropped_for_length"] += 1
            continue
        split = moved.get(next(usable), origin) if origin == "train" else origin
        words = tokenizer.words(lines[SOURCE], SOURCE), tokenizer.words(lines[TARGET], TARGET)
        if not all(words):
            tally["dropped_for_an_empty_side"] += 1
            continue
        if split == "train" and not config.keeps(*words):
            tally["dropped_for_length"] += 1
            continue
        if split == "train" and config.dev_every and next(kept) % config.dev_every == 0:
            split = "dev"
        yield _Pair(split, words, (normalize(lines[SOURCE]), normalize(lines[TARGET])))
