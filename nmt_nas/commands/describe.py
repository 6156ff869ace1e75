"""nmt-nas describe."""

import dataclasses

from nmt_nas.cli.app import Command, print_json
from nmt_nas.cli.flags import Given, Parser
from nmt_nas.commands.picture import PictureFlags, draw_if_asked
from nmt_nas.errors import InputError
from nmt_nas.models.gnmt.config import ModelConfig, Settings
from nmt_nas.settings import Config, setting
from nmt_nas.spaces.catalog import StackSpace, TreeSpace


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Architecture"""

    cell: str = setting("", "A tree cell, or nascell or lstm.")
    attention_program: str = setting("", "A stack program, such as mul,linear,relu,sigmoid.")
    vocab_size: int = setting(10000, "Tokens a side, for the parameter count.", at_least=4)


def run(given: Given, parser: Parser) -> None:
    flags, model = Flags.from_values(given.values), Settings.from_values(*given.layers).model
    searched = [
        (s, getattr(model, s.flag)) for s in (TreeSpace(), StackSpace()) if getattr(model, s.flag)
    ]
    if not (searched or given.values):
        raise InputError("Give --cell, --attention_program or --preset.")
    if given.values.get("image_file") and len(searched) != 1:
        raise InputError("--image_file draws one architecture: a --cell or an --attention_program.")
    for space, text in searched:
        draw_if_asked(given.values, space.diagram(space.canonical(text)))
    vocab_size = min(flags.vocab_size, model.vocab_limit or flags.vocab_size)

    from nmt_nas.models.gnmt.model import count_model_parameters

    stock = f"unit_type={model.unit_type} attention={model.attention}"
    print_json(
        {
            "architecture": " ".join(space.canonical(text) for space, text in searched) or stock,
            "formula": "; ".join(space.formula(space.canonical(text)) for space, text in searched)
            or None,
            "parameters": count_model_parameters(model, vocab_size),
            "num_units": model.num_units,
            "vocab_size": vocab_size,
        }
    )


COMMAND = Command(
    "describe",
    "Show an architecture's canonical form, formula and size.",
    run,
    (Flags, PictureFlags),
    (ModelConfig,),
)
