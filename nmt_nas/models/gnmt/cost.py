"""The cost of a training step of the tutorial's model."""

from nmt_nas.models.costs import cell_cost, looped, output_cost, program_cost
from nmt_nas.models.gnmt.config import ModelConfig
from nmt_nas.spaces.stack import Program
from nmt_nas.spaces.tree import Tree
from nmt_nas.training.cost import Cost, Load

# Programs that do the same work as the tutorial's scores.
_LIKE_BAHDANAU = "linear,add,tanh,linear"
_LIKE_LUONG = "mul"
# Its products are nearly all in the time loop, where few rows make poor use of a core.
_EXTRA_SHARE_OF_PRODUCTS = 0.3


def step_cost(config: ModelConfig, load: Load) -> Cost:
    units = config.num_units
    cell: str | Tree = config.unit_type
    if config.unit_type in ("nas", "tree"):
        cell = Tree.parse(config.cell or "nascell")

    total = config.decoder_depth * cell_cost(
        cell, load.target_tokens, units, units, load.target_length
    )
    if not config.language_model:
        cells = config.encoder_depth + (config.encoder_type == "gnmt")
        total += cells * cell_cost(cell, load.source_tokens, units, units, load.source_length)
    if config.attends:
        total += _attention_cost(config, load)
    total += Cost(products=_EXTRA_SHARE_OF_PRODUCTS * total.products)

    table_rows = load.target_vocab_size + (0 if config.shares_vocab else load.source_vocab_size)
    total += Cost(weights=(table_rows + load.target_vocab_size) * units)
    classes = min(config.num_sampled_softmax or load.target_vocab_size, load.target_vocab_size)
    return total + output_cost(load.target_tokens, units, classes)


def _attention_cost(config: ModelConfig, load: Load) -> Cost:
    units = config.num_units
    memory_width = 2 * units if config.encoder_type == "bi" else units
    pairs = load.target_tokens * load.source_length
    like = _LIKE_BAHDANAU if "bahdanau" in config.attention else _LIKE_LUONG
    program = Program.parse(config.attention_program or like)

    of_steps = program_cost(program, load.target_tokens, load.source_tokens, pairs, units)
    of_steps += Cost.of_projection(load.target_tokens, units, units)
    if config.input_feeding:  # Then each step reads the whole memory, and has one more input.
        of_steps += Cost.of_projection(load.target_tokens, units, 4 * units)
        of_steps += Cost.of_passes(4, pairs * units)
        of_steps = looped(of_steps, load.target_length)
    return of_steps + 2 * Cost.of_projection(load.source_tokens, memory_width, units)
