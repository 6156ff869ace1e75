"""Makes a data folder from parallel text, one line at a time."""

import logging
import re
from pathlib import Path
from typing import Any

from nmt_nas.errors import InputError
from nmt_nas.files import write_lines
from nmt_nas.folders import new_data_folder
from nmt_nas.text.columns import Columns
from nmt_nas.text.config import TextConfig
from nmt_nas.text.data_folder import FORMAT, SETTINGS_FILE, DataFolder, read_settings_file
from nmt_nas.text.digests import file_digests
from nmt_nas.text.learning import learn_tokenizer, learn_vocabularies
from nmt_nas.text.lines import read_lines, side_path
from nmt_nas.text.prepare_config import DEFAULT_SUBWORDS, PrepareConfig
from nmt_nas.text.reuse import Reused
from nmt_nas.text.review import review
from nmt_nas.text.sources import training_source
from nmt_nas.text.splits import write_splits
from nmt_nas.text.summary import summarize
from nmt_nas.text.tables import Version1TabSeparated
from nmt_nas.text.tokenizer import Tokenizer
from nmt_nas.text.vocabulary import SPECIAL_TOKENS, Vocabulary

__all__ = ["PrepareConfig", "prepare"]
_log = logging.getLogger(__name__)


def prepare(
    folder: Path, text: TextConfig, config: PrepareConfig, reused: Reused | None = None
) -> dict[str, Any]:
    """Writes the folder and returns a summary. An existing folder is never changed.

    `reused` is what the folder of --tokenizer_from holds.
    """
    if reused:
        text = reused.text_settings(text)
    _check_settings(text, config)
    with new_data_folder(folder, SETTINGS_FILE) as scratch:
        if (folder / SETTINGS_FILE).exists():
            existing = DataFolder.open(folder)
            if not existing.has_raw_text:
                return _repeat_version_1(existing, scratch, text, config)
        if not reused:
            text = text.with_languages()
        summary = _build(DataFolder(scratch, text, has_raw_text=True), config, reused)
        content = {
            "settings": {**text.values(), **config.values()},
            "has_raw_text": True,
            "digests": file_digests(scratch, text),
            "summary": summary,
        }
        FORMAT.write(scratch / SETTINGS_FILE, content)
    review(DataFolder(folder, text, has_raw_text=True), config, summary)
    return summary


def _check_settings(text: TextConfig, config: PrepareConfig) -> None:
    text.require("src", "tgt")
    config.check_sources()
    if text.src == text.tgt or not all(re.fullmatch(r"[\w.-]+", s) for s in text.suffixes):
        raise InputError("--src and --tgt must be two different file suffixes, such as de and en.")
    if config.tokenizer_from:
        for name in ("vocab_size", "min_count", "vocab_prefix", "subword_sides"):
            if getattr(config, name) != getattr(PrepareConfig(), name):
                _log.warning("--%s has no effect with --tokenizer_from.", name)
    elif config.subword_sides and not text.subword_option:
        raise InputError("--subword_sides needs a --subword_option.")


def _build(folder: DataFolder, config: PrepareConfig, reused: Reused | None) -> dict[str, Any]:
    given = reused.vocabularies if reused else _given_vocabularies(folder.config, config)
    tallies = write_splits(folder, config, training_source(folder.config, config))
    tokenizer = reused.tokenizer if reused else learn_tokenizer(folder, config)
    tokenizer.write(folder.path)
    _segment(folder, config, tokenizer)
    vocabularies = given or learn_vocabularies(folder, config, tokenizer)
    for vocabulary, path in zip(vocabularies, folder.files("vocab"), strict=True):
        vocabulary.write(path)
    return summarize(folder, tallies, vocabularies)


def _given_vocabularies(text: TextConfig, config: PrepareConfig) -> list[Vocabulary]:
    """Reads those of --vocab_prefix, if that is given."""
    if not config.vocab_prefix:
        return []
    vocabularies = []
    for suffix in text.suffixes:
        path = side_path(Path(config.vocab_prefix).expanduser(), suffix)
        vocabulary = Vocabulary.read(path)
        if len(vocabulary) == len(SPECIAL_TOKENS):
            raise InputError(f"{path} has no word, apart from the special tokens.")
        vocabularies.append(vocabulary)
    return vocabularies


def _segment(folder: DataFolder, config: PrepareConfig, tokenizer: Tokenizer) -> None:
    """Replaces the words in each split's files by their subwords, if there are any."""
    if not tokenizer.has_subword_model:
        return
    for split in config.splits:
        for side, path in enumerate(folder.files(split)):
            tokens = (tokenizer.segment(line, side) for line in read_lines(path))
            write_lines(path, map(" ".join, tokens))


def _repeat_version_1(
    existing: DataFolder, scratch: Path, text: TextConfig, config: PrepareConfig
) -> dict[str, Any]:
    """Writes the splits as version 1 did, for `new_data_folder` to compare with the folder's.

    The subwords are not learnt again, since they would now come out otherwise. It is enough that
    the text and the settings that they were learnt from are the same.
    """
    content = read_settings_file(existing.path)
    saved = PrepareConfig.from_values(content["settings"])
    given = [vocabulary.tokens for vocabulary in _given_vocabularies(text, config)]
    kept = [vocabulary.tokens for vocabulary in existing.vocabularies()]
    is_same = text == existing.config and _recipe(config, text) == _recipe(saved, text)
    if not is_same or (given and given != kept):
        raise InputError(f"{existing.path} already holds other data. Choose a new --data_dir.")
    source = training_source(text, config)
    if config.tsv_file:
        path = Path(config.tsv_file).expanduser()
        source = Version1TabSeparated(path, Columns(text), config.tsv_quoting)
    folder = DataFolder(scratch, text)
    tallies = write_splits(folder, config, source, group_sources=False)
    _segment(folder, config, existing.tokenizer())
    _log.info("%s is of version 1, and stays as it is: it keeps no raw text.", existing.path)
    return summarize(folder, tallies, existing.vocabularies())


def _recipe(config: PrepareConfig, text: TextConfig) -> tuple[object, ...]:
    """Gives the settings that shape a vocabulary, or that version 1 does not have."""
    size = config.vocab_size
    if text.subword_option:
        size = size or DEFAULT_SUBWORDS
    is_given = bool(config.vocab_prefix)
    return (
        size,
        config.min_count,
        is_given,
        config.subword_sides,
        config.columns,
        config.tokenizer_from,
    )
