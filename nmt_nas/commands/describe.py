"""nmt-nas describe."""

from nmt_nas.api.describing import describe
from nmt_nas.api.nmt_nas_binary import NMT_NAS
from nmt_nas.cli.app import print_json
from nmt_nas.commands.picture import draw_if_asked
from nmt_nas.settings import Values


def run(keywords: Values) -> None:
    given = NMT_NAS.read("describe", keywords)
    forms, facts = describe(given)
    for space, form in forms.items():
        draw_if_asked(given.values, space.diagram(form))
    print_json(facts)


COMMAND = NMT_NAS.command(
    "describe", "Show an architecture's canonical form, formula and size.", run
)
