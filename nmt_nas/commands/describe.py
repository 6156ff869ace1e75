"""nmt-nas describe."""

from nmt_nas.api.nmt_nas_binary import NMT_NAS, DescribeFlags
from nmt_nas.cli.app import print_json
from nmt_nas.commands.picture import draw_if_asked
from nmt_nas.errors import InputError
from nmt_nas.models.gnmt.settings import GnmtSettings
from nmt_nas.settings import Values
from nmt_nas.spaces.paper_spaces import StackSpace, TreeSpace


def run(keywords: Values) -> None:
    given = NMT_NAS.read("describe", keywords)
    vocab_size = DescribeFlags.from_values(given.values).vocab_size
    model = GnmtSettings.from_values(*given.layers).model
    if not given.values:
        raise InputError("Give --cell, --attention_program or --preset.")
    spaces = [space for space in (TreeSpace(), StackSpace()) if getattr(model, space.flag)]
    if given.values.get("image_file") and len(spaces) != 1:
        raise InputError("--image_file draws one architecture: a --cell or an --attention_program.")
    forms = {space: space.canonical(getattr(model, space.flag)) for space in spaces}
    for space, form in forms.items():
        draw_if_asked(given.values, space.diagram(form))
    if model.vocab_limit:
        vocab_size = min(vocab_size, model.vocab_limit)

    from nmt_nas.models.gnmt.model import count_model_parameters

    stock = f"unit_type={model.unit_type} attention={model.attention}"
    print_json(
        {
            "architecture": " ".join(forms.values()) or stock,
            "formula": "; ".join(space.formula(form) for space, form in forms.items()) or None,
            "parameters": count_model_parameters(model, vocab_size),
            "num_units": model.num_units,
            "vocab_size": vocab_size,
        }
    )


COMMAND = NMT_NAS.command(
    "describe", "Show an architecture's canonical form, formula and size.", run
)
