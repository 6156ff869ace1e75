"""squad-nas describe."""

import dataclasses

import numpy as np

from nmt_nas.cli.app import Command, print_json
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.commands.picture import PictureFlags, draw_if_asked
from nmt_nas.settings import Config, setting
from nmt_nas.spaces.expression import diagram
from nmt_nas.spaces.stack import Program
from squad.config import ReaderConfig


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Architecture"""

    attention_program: str = setting("mul", "A stack program, such as mul,conv,relu.")
    vector_width: int = setting(300, "Of the word vectors.", at_least=1, at_most=10_000)
    vocab_size: int = setting(0, "Has no effect: word vectors are frozen, and are not counted.")


def run(given: Given, parser: Parser) -> None:
    flags, config = Flags.from_values(given.values), ReaderConfig.from_values(given.values)
    program = Program.parse(config.attention_program).canonical()
    draw_if_asked(given.values, diagram(program.root))

    from nmt_nas.layers.base import count_parameters
    from squad.reader import Reader

    weights = Reader(config, np.zeros([1, flags.vector_width])).named_weights()
    print_json(
        {
            "architecture": str(program),
            "formula": program.formula(),
            "parameters": count_parameters(weights),
            "num_units": config.num_units,
        }
    )


COMMAND = Command(
    "describe",
    "Show a program's canonical form, formula and size.",
    run,
    (Flags, PictureFlags),
    (ReaderConfig,),
)
