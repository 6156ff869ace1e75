"""nmt-nas evaluate."""

import dataclasses
import functools
from pathlib import Path

from nmt_nas.cli.app import Command, print_json
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.commands.translate import InputFlags, input_groups, load_translator
from nmt_nas.errors import InputError
from nmt_nas.models.gnmt.config import Settings
from nmt_nas.settings import Config, setting
from nmt_nas.text.config import TextConfig
from nmt_nas.text.evaluation import score_lines
from nmt_nas.text.lines import BYTE_ORDER_MARK, is_blank, pair_lines, read_lines
from nmt_nas.training.config import DeviceConfig


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Scoring"""

    reference_file: str = setting("", "Reference translations, one a line.")
    predictions_file: str = setting("", "Translations to score, instead of a --model_dir's.")
    tgt: str = setting("", "The language, for `tokenized_bleu`. Default: the model's, or en.")
    lowercase: bool = setting(False, "Ignore case. Default: as in the model's data.")
    subword_option: str = setting(
        "", "Subwords to undo in the reference.", choices=("", "bpe", "spm")
    )


def run(kind: type[Settings], given: Given, parser: Parser) -> None:
    flags, inputs = Flags.from_values(given.values), InputFlags.from_values(given.values)
    flags.require("reference_file")
    if bool(flags.predictions_file) == bool(inputs.model_dir):
        raise InputError("Give either --predictions_file or --model_dir.")
    references = list(read_lines(Path(flags.reference_file).expanduser()))
    name = flags.predictions_file or inputs.input_file
    lines = (line for group in input_groups(name) for line in group)
    pairs = list(pair_lines(lines, references, (name or "standard input", flags.reference_file)))
    while pairs and is_blank("".join(pairs[-1])):
        pairs.pop()
    if not pairs:
        raise InputError(f"{flags.reference_file} has no text.")
    predictions, references = (
        [line.replace(BYTE_ORDER_MARK, "") for line in side] for side in zip(*pairs, strict=True)
    )

    defaults = TextConfig(tgt="en")
    if inputs.model_dir:
        translator = load_translator(kind, given.values)
        predictions = translator.translate(predictions)
        defaults = dataclasses.replace(translator.tokenizer.config, subword_option="")
    text = TextConfig.from_values({**defaults.values(), **given.values})
    print_json(score_lines(predictions, references, text))


def command(kind: type[Settings]) -> Command:
    groups = (Flags, InputFlags, kind.decoding_group(), DeviceConfig)
    return Command(
        "evaluate", "Score translations with BLEU and chrF.", functools.partial(run, kind), groups
    )
