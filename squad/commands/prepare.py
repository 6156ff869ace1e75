"""squad-nas prepare."""

import dataclasses
from pathlib import Path

from nmt_nas.cli.app import Command, print_json
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.settings import Config, setting
from nmt_nas.text.downloads import cache_folder
from nmt_nas.text.lines import read_lines
from squad import download
from squad.data_folder import prepare
from squad.glove import Glove


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Files and downloads"""

    data_dir: str = setting("", "The data folder to make.")
    train_file: str = setting("", "Questions to train on: SQuAD JSON, plain or gzipped.")
    dev_file: str = setting("", "Questions for final scores.")
    glove_file: str = setting("", "Word vectors: GloVe or word2vec text, plain or gzipped.")
    vocab_size: int = setting(0, "Keep only the first n vectors; 0 keeps all.", at_least=0)
    dataset: str = setting("", "Download the files that you do not give.", choices=("", "squad"))
    glove_width: str = setting("300", "Of downloaded vectors.", choices=download.GLOVE_WIDTHS)
    cache_dir: str = setting("", "Where downloads are kept. Default: ~/.cache/nmt-nas.")
    mirror: str = setting("", "A URL under which the files are, to use instead.")


def run(given: Given, parser: Parser) -> None:
    flags = Flags.from_values(given.values)
    flags.require("data_dir", *(() if flags.dataset else ("train_file", "dev_file", "glove_file")))

    def path_of(name: str) -> Path:
        if own := getattr(flags, f"{name}_file"):
            return Path(own).expanduser()
        return download.fetch(name, cache_folder(flags.cache_dir, flags.dataset), flags.mirror)

    def read_vectors() -> Glove:
        path = path_of("glove")
        if flags.glove_file:
            return Glove.parse(read_lines(path), path, flags.vocab_size)
        return download.read_glove(path, flags.glove_width, flags.vocab_size)

    folder = Path(flags.data_dir).expanduser()
    print_json(prepare(folder, path_of("train"), path_of("dev"), read_vectors))


COMMAND = Command("prepare", "Turn SQuAD JSON and word vectors into a data folder.", run, (Flags,))
