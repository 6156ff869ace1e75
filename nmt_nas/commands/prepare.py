"""nmt-nas prepare."""

import dataclasses
import tempfile
from pathlib import Path

from nmt_nas.cli.app import Command, print_json
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.errors import InputError
from nmt_nas.settings import Config, Values, setting
from nmt_nas.text.catalog import DATASETS
from nmt_nas.text.config import TextConfig
from nmt_nas.text.downloads import cache_folder
from nmt_nas.text.preparation import PrepareConfig, prepare


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Output and downloads"""

    data_dir: str = setting("", "The data folder to make.")
    dataset: str = setting("", "A public corpus, instead of your files.", choices=("", *DATASETS))
    cache_dir: str = setting("", "Where downloads are kept. Default: ~/.cache/nmt-nas.")
    mirror: str = setting("", "A URL under which the corpus's files are, to use instead.")


def run(given: Given, parser: Parser) -> None:
    flags = Flags.from_values(given.values)
    flags.require("data_dir")
    if not flags.dataset:
        _prepare(flags, given.values)
        return
    dataset = DATASETS[flags.dataset]
    chosen = {given.values[side] for side in ("src", "tgt") if side in given.values}
    if chosen and chosen != set(dataset.languages):
        raise InputError(f"Give both --src and --tgt, from {' and '.join(dataset.languages)}.")
    if any(map(given.values.get, ("train_prefix", "dev_prefix", "test_prefix", "tsv_file"))):
        raise InputError("Give --dataset or your own files, not both.")
    cache = cache_folder(flags.cache_dir, flags.dataset)
    parent = Path(flags.data_dir).expanduser().absolute().parent
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=".") as scratch:  # WMT is gigabytes.
        recipe = dict(dataset.unpack(Path(scratch), cache, flags.mirror))
        if given.values.keys() & {"subword_option", "lowercase", "vocab_size", "min_count"}:
            recipe.pop("vocab_prefix", None)  # The published vocabulary would no longer fit.
        _prepare(flags, {**recipe, **given.values})


def _prepare(flags: Flags, values: Values) -> None:
    text, corpus = TextConfig.from_values(values), PrepareConfig.from_values(values)
    print_json(prepare(Path(flags.data_dir).expanduser(), text, corpus))


COMMAND = Command(
    "prepare", "Turn parallel text into a data folder.", run, (Flags, TextConfig, PrepareConfig)
)
