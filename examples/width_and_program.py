"""A plugin that searches a model's width and learning rate together with its attention program."""

from typing import Any

from nmt_nas import api


@api.register_space("width_and_program")
def width_and_program(settings: Any) -> api.Space:
    return api.product(
        api.Choice("num_units", [32, 64, 96]),
        api.Choice("learning_rate", [0.003, 0.01]),
        settings.build("stack"),  # The built-in programs, as flags such as --program_length say.
    )
