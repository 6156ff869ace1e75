"""`prepare`: from a user's files, or a public corpus, to a data folder."""

import tempfile
from pathlib import Path
from typing import Literal

from nmt_nas.api.flags import PrepareFlags
from nmt_nas.api.nmt_nas_binary import NMT_NAS
from nmt_nas.api.results import Prepared
from nmt_nas.cli.parser import Keyword, PathLike
from nmt_nas.errors import InputError
from nmt_nas.settings import Values
from nmt_nas.text import data_folder, preparation
from nmt_nas.text.catalog import DATASETS
from nmt_nas.text.config import TextConfig
from nmt_nas.text.downloads import cache_folder
from nmt_nas.text.reuse import Reused
from nmt_nas.translation import model_folder

_OWN_FILES = ("train_prefix", "dev_prefix", "test_prefix", "tsv_file", "corpus_file")
# With any of these, a corpus's published vocabulary would no longer fit.
_CHANGE_TOKENS = {"subword_option", "lowercase", "vocab_size", "min_count", "tokenizer_from"}


def prepare(
    *,
    data_dir: PathLike | None = None,
    src: str | None = None,
    tgt: str | None = None,
    corpus_file: PathLike | None = None,
    train_prefix: PathLike | None = None,
    dev_prefix: PathLike | None = None,
    test_prefix: PathLike | None = None,
    dataset: str | None = None,
    subword_option: Literal["", "bpe", "spm"] | None = None,
    vocab_size: int | Literal["auto"] | None = None,
    **others: Keyword,
) -> Prepared:
    """Turns parallel text into a data folder. An existing folder is never changed."""
    given = NMT_NAS.read(
        "prepare",
        others,
        data_dir=data_dir,
        src=src,
        tgt=tgt,
        corpus_file=corpus_file,
        train_prefix=train_prefix,
        dev_prefix=dev_prefix,
        test_prefix=test_prefix,
        dataset=dataset,
        subword_option=subword_option,
        vocab_size=vocab_size,
    )
    flags = PrepareFlags.from_values(given.values)
    flags.require("data_dir")
    folder = Path(flags.data_dir).expanduser()
    if flags.dataset:
        return _from_dataset(folder, flags, given.values)
    return _from_files(folder, given.values)


def _from_files(folder: Path, values: Values) -> Prepared:
    text = TextConfig.from_values(values)
    corpus = preparation.PrepareConfig.from_values(values)
    reused = _reused(Path(corpus.tokenizer_from).expanduser()) if corpus.tokenizer_from else None
    return Prepared(folder, preparation.prepare(folder, text, corpus, reused))


def _reused(path: Path) -> Reused:
    if (path / model_folder.SETTINGS_FILE).is_file():
        return Reused.read(path, model_folder.read_text_settings(path))
    if (path / data_folder.SETTINGS_FILE).is_file():
        return Reused.read(path, data_folder.DataFolder.open(path).config)
    raise InputError(f"--tokenizer_from: {path} is not a folder from `train` or `prepare`.")


def _from_dataset(folder: Path, flags: PrepareFlags, values: Values) -> Prepared:
    dataset = DATASETS[flags.dataset]
    chosen = {values[side] for side in ("src", "tgt") if side in values}
    if chosen and chosen != set(dataset.languages):
        raise InputError(f"Give both --src and --tgt, from {' and '.join(dataset.languages)}.")
    if any(map(values.get, _OWN_FILES)):
        raise InputError("Give --dataset or your own files, not both.")
    cache = cache_folder(flags.cache_dir, flags.dataset)
    beside = folder.absolute().parent  # Not the system's temporary folder: WMT is gigabytes.
    beside.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=beside, prefix=".") as scratch:
        recipe = dict(dataset.unpack(Path(scratch), cache, flags.mirror))
        if values.keys() & _CHANGE_TOKENS:
            recipe.pop("vocab_prefix", None)
        prepared = _from_files(folder, {**recipe, **values})
        dataset.keep_other_test_sets(Path(scratch), folder)
    return prepared
