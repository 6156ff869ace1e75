"""transga describe. Loads no TensorFlow."""

import dataclasses

from nmt_nas.cli.app import Command, print_json
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.commands.picture import PictureFlags, draw_if_asked
from nmt_nas.settings import Config, redefault, setting
from transga.config import BASELINE, TransformerConfig
from transga.genome import Genome


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Architecture"""

    genome: str = redefault(TransformerConfig, "genome", BASELINE)
    vocab_size: int = setting(10000, "Rows of an embedding, for the parameter count.", at_least=4)


def run(given: Given, parser: Parser) -> None:
    flags, model = Flags.from_values(given.values), TransformerConfig.from_values(given.values)
    genome, size = Genome.parse(model.genome), min(flags.vocab_size, model.vocab_limit or 2**63)
    draw_if_asked(given.values, genome.diagram())
    print_json(
        {
            "architecture": str(genome),
            "formula": genome.formula(),
            "parameters": genome.parameters(model.num_units, model.embedding_rows(size, size)),
            "num_units": model.num_units,
            "vocab_size": size,
            "drawing": genome.drawing(),
        }
    )


COMMAND = Command(
    "describe", "Show a genome's layers and size.", run, (Flags, PictureFlags), (TransformerConfig,)
)
