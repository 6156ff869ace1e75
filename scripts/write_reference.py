"""Writes docs/reference.md from the flags of every command. `make reference` runs it."""

import collections
import dataclasses
from collections.abc import Iterator
from pathlib import Path

import nmt_nas.__main__
import squad.__main__
import transga.__main__
from nmt_nas.settings import Config, Field

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
BINARIES = {
    "nmt-nas": nmt_nas.__main__.COMMANDS,
    "squad-nas": squad.__main__.COMMANDS,
    "transga": transga.__main__.COMMANDS,
}
_INTRODUCTION = """\
# Reference

`make reference` generates this page from the flags. Every command also takes `--preset`, \
`--flagfile` and `--plugin`. A flag overrides a flag file, and that a preset. \
[`nmt_nas.nmt`](from-tensorflow-nmt.md) has its own flags."""
Rows = tuple[str, ...]


def reference() -> str:
    """Lists each command with links to its groups of flags, and then each distinct group once."""
    titles: dict[Rows, str] = {}
    uses = collections.Counter[str]()
    lines = [_INTRODUCTION]
    for binary, commands in BINARIES.items():
        lines += ["", f"## `{binary}`", "", "| Command | Does | Flags |", "|---|---|---|"]
        for command in commands:
            links = []
            for group in command.parser.groups().all:
                name = _name_of(group)
                rows = tuple(map(_row, dataclasses.fields(group)))
                if rows not in titles:
                    uses[name] += 1
                    titles[rows] = name if uses[name] == 1 else f"{name} {uses[name]}"
                links.append(f"[{name}](#{_anchor(titles[rows])})")
            lines.append(f"| `{command.name}` | {command.summary} | {', '.join(links)} |")
    return "\n".join([*lines, *_tables(titles)]) + "\n"


def _tables(titles: dict[Rows, str]) -> Iterator[str]:
    yield from ["", "## Groups of flags"]
    for rows, title in titles.items():
        yield from ["", f"### {title}", "", "| Flag | Default | |", "|---|---|---|", *rows]


def _name_of(group: type[Config]) -> str:
    return (group.__doc__ or "").partition(" (")[0]


def _anchor(title: str) -> str:
    kept = (letter for letter in title.lower() if letter.isalnum() or letter in " -")
    return "".join(kept).replace(" ", "-")


def _row(field: Field) -> str:
    text = field.metadata["help"].replace("<", "&lt;").replace("|", "\\|")
    if choices := [f"`{choice}`" for choice in field.metadata["choices"] if choice]:
        text += f" One of {', '.join(choices)}."
    default = "" if field.default in ("", ()) else f"`{field.default}`"
    return f"| `--{field.name}` | {default} | {text} |"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
