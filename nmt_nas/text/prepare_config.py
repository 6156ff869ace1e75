"""The settings of `prepare`."""

import dataclasses
from typing import Any

from nmt_nas.errors import InputError
from nmt_nas.settings import Config, setting
from nmt_nas.text.lines import split_tokens

DEFAULT_SUBWORDS = 8000
AUTO = "auto"
_MOST_TOKENS = 10**9  # SentencePiece takes its size as a 32-bit number.


@dataclasses.dataclass(frozen=True)
class PrepareConfig(Config):
    """Corpus"""

    train_prefix: str = setting("", "Training text is in <prefix>.<language>, or its .gz.")
    dev_prefix: str = setting("", "Development text, on which rewards and winners are chosen.")
    test_prefix: str = setting("", "Test text, if any.")
    vocab_size: int | str = setting(
        "",
        "Most words a side, BPE merges or pieces, or auto to choose from the corpus. "
        f"Default: all words, or {DEFAULT_SUBWORDS} subwords.",
    )
    min_count: int = setting(1, "Rarer words or BPE tokens become <unk>.", at_least=1)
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
    corpus_file: str = setting(
        "", "Training text in one .tsv, .csv, .jsonl or .tmx file, instead of --train_prefix."
    )
    columns: str = setting(
        "", "Its source and target columns, by name or number: German,English or 2,1."
    )
    csv_delimiter: str = setting("", "What stands between a CSV file's cells, if that is unclear.")
    tsv_file: str = setting("", "Training text as source, tab, target, whatever the file's name.")
    tsv_quoting: str = setting(
        "",
        "Whether a spreadsheet put quotes around a TSV file's cells.",
        choices=("", "spreadsheet", "none"),
    )
    subword_sides: str = setting(
        "",
        "One subword vocabulary for both sides, or one for each. Default: joint, unless "
        "--vocab_size=auto finds that they share little.",
        choices=("", "joint", "separate"),
    )
    tokenizer_from: str = setting(
        "", "A model or data folder whose text settings, subwords and vocabularies to reuse."
    )

    def __post_init__(self) -> None:
        # The flag is text, since it may be "auto". It is checked as such, and kept as a number.
        size = _parse_size(self.vocab_size)
        object.__setattr__(self, "vocab_size", str(size))
        super().__post_init__()
        object.__setattr__(self, "vocab_size", size)
        if len(self.csv_delimiter) > 1 or self.csv_delimiter in ('"', " ", "\r", "\n"):
            raise InputError("--csv_delimiter takes one character, such as ';'.")

    def check_sources(self) -> None:
        """Each split has one source, and only test may have none."""
        self.check_training_source()
        self._check_one_of("dev_prefix", "dev_size", "dev_every")
        self._check_one_of("test_prefix", "test_size", required=False)
        if self.columns and self.train_prefix:
            raise InputError("--columns goes with --corpus_file, not with --train_prefix.")

    def check_training_source(self) -> None:
        self._check_one_of("train_prefix", "tsv_file", "corpus_file")

    def _check_one_of(self, *names: str, required: bool = True) -> None:
        given = [name for name in names if getattr(self, name)]
        if len(given) > 1:
            raise InputError(f"Give --{given[0]} or --{given[1]}, not both.")
        if required and not given:
            raise InputError(f"Missing --{', or --'.join(names)}.")

    @property
    def splits(self) -> list[str]:
        if self.test_prefix or self.test_size:
            return ["train", "dev", "test"]
        return ["train", "dev"]

    def keeps(self, source: str, target: str) -> bool:
        """Tells whether a training pair, as words, is within the limits on length."""
        shorter, longer = sorted(len(split_tokens(line)) for line in (source, target))
        too_long = 0 < self.max_length < longer
        too_uneven = 0 < self.max_length_ratio < longer / shorter
        return not too_long and not too_uneven


def _parse_size(value: Any) -> int | str:
    text = str(value).strip().lower() or "0"
    if text == AUTO:
        return AUTO
    try:
        size = int(text)
    except ValueError:
        raise InputError(f"--vocab_size takes a whole number or auto, not {value!r}.") from None
    if size < 0:
        raise InputError(f"--vocab_size={size} must be at least 0.")
    return min(size, _MOST_TOKENS)
