"""A command's --help."""

import dataclasses
import textwrap

from nmt_nas.cli.parser import Parser
from nmt_nas.settings import Field

_WIDTH = 100


def help_text(usage: str, summary: str, parser: Parser, full: bool) -> str:
    groups = parser.groups()
    lines = [f"usage: {usage} [flags]", "", summary]
    for group in groups.all if full else groups.main:
        lines += ["", f"{group.__doc__}:"]
        lines += map(_describe, dataclasses.fields(group))
    if groups.other:
        sources = (
            f"--preset= takes {', '.join(parser.presets.names())}. --flagfile= reads your own. "
            "--plugin= loads a file of your own ops, spaces, strategies or tasks."
        )
        if not full:
            sources += " Each setting in a preset is also a flag: see --helpfull."
        lines += ["", textwrap.fill(sources, _WIDTH)]
    return "\n".join(lines)


def _describe(field: Field) -> str:
    if isinstance(field.default, bool):
        usage = f"--[no]{field.name}"
    else:
        choices = "|".join(choice or "''" for choice in field.metadata["choices"])
        usage = f"--{field.name}={choices}"
    text = f"  {usage:27} {field.metadata['help']}"
    if field.default:
        text += f" Default: {field.default}."
    return textwrap.fill(text, _WIDTH, subsequent_indent=" " * 30)
