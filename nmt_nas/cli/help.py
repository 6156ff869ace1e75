"""A command's --help."""

import dataclasses
import textwrap

from nmt_nas.cli.parser import Parser
from nmt_nas.settings import Field

_WIDTH = 100


def help_text(usage: str, summary: str, parser: Parser, full: bool) -> str:
    groups = parser.groups()
    lines = [f"usage: {usage} [flags]", "", summary]
    shown: set[str] = set()
    for group in groups.all if full else groups.main:
        # Two families of models share many flags, and the second lists only those that differ.
        described = [
            text for text in map(_describe, dataclasses.fields(group)) if text not in shown
        ]
        shown.update(described)
        if described:
            lines += ["", f"{group.__doc__}:", *described]
    if groups.other:
        sources = (
            f"--preset= takes {', '.join(parser.presets.names())}. --flagfile= reads your own. "
            "--plugin= loads a file of your own ops, sublayers, spaces, strategies or tasks."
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
