"""transga describe. Loads no TensorFlow."""

from nmt_nas.cli.app import print_json
from nmt_nas.commands.picture import draw_if_asked
from nmt_nas.settings import Values
from transga.binary import TRANSGA, DescribeFlags
from transga.genome import Genome
from transga.model_config import TransformerConfig


def run(keywords: Values) -> None:
    values = TRANSGA.read("describe", keywords).values
    model = TransformerConfig.from_values(values)
    genome = Genome.parse(model.genome)
    vocab_size = DescribeFlags.from_values(values).vocab_size
    if model.vocab_limit:
        vocab_size = min(vocab_size, model.vocab_limit)
    draw_if_asked(values, genome.diagram())
    embedding_rows = model.embedding_rows(vocab_size, vocab_size)
    print_json(
        {
            "architecture": str(genome),
            "blocks": model.as_blocks().blocks,
            "formula": genome.formula(),
            "parameters": genome.parameters(model.num_units, embedding_rows),
            "num_units": model.num_units,
            "vocab_size": vocab_size,
            "drawing": genome.drawing(),
        }
    )


COMMAND = TRANSGA.command("describe", "Show a genome's layers and size.", run)
