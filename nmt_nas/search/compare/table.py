"""A comparison's table, as text, CSV and LaTeX."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from nmt_nas.console import counted
from nmt_nas.files import csv_line, write_lines
from nmt_nas.scores import our_metric
from nmt_nas.search.compare.rows import Row
from nmt_nas.search.compare.significance import MOST_SEEDS, Verdict

HEADINGS = (
    "architecture",
    "mean",
    "sd",
    "difference",
    "95% interval",
    "parameters",
    "s/step",
    "seeds to settle",
    "verdict",
)
_LONGEST_NAME = 44
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


class Section(NamedTuple):
    """One metric's rows, as they are shown."""

    title: str
    cells: list[list[str]]


def sections(rows: Sequence[Row]) -> Iterator[Section]:
    short_names = _short_names(rows)
    for metric, own in itertools.groupby(rows, lambda row: row.metric):
        title = f"Test {metric}, {counted(len(rows[0].scores), 'fresh seed')}"
        cells = [[short_names.get(row.architecture, row.architecture), *_cells(row)] for row in own]
        yield Section(title, cells)


def notes(rows: Sequence[Row]) -> list[str]:
    entrants = {row.architecture: row for row in rows}
    rivals = len(entrants) - 1
    lines = [f"{short} is {name}" for name, short in _short_names(rows).items()]
    for name, row in entrants.items():
        if diverged := list(row.scores).count(None):
            lines.append(f"{name} diverged on {diverged} of {len(row.scores)} seeds.")
    if rows[0].budget:
        lines.append(f"The verdicts hold for models that train for {rows[0].budget}.")
    lines.append(
        "Intervals cover seeds and test examples. Verdicts are corrected for "
        f"{counted(rivals, 'comparison')} with the first row."
    )
    if any(row.verdict == Verdict.UNCLEAR for row in rows):
        lines.append(
            "Seeds to settle assumes that a difference and its spread hold. Past "
            f"{MOST_SEEDS}, it is too small for this test set."
        )
    return lines


def as_text(rows: Sequence[Row]) -> str:
    blocks = []
    for title, cells in sections(rows):
        table = [list(HEADINGS), *cells]
        first, *widths, _ = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = (
            "  ".join([name.ljust(first), *map(str.rjust, figures, widths), verdict])
            for name, *figures, verdict in table
        )
        blocks.append("\n".join([title, *lines]))
    return "\n\n".join([*blocks, "\n".join(notes(rows))])


def as_latex(rows: Sequence[Row]) -> Iterator[str]:
    def escape(text: str) -> str:
        text = re.sub(r"[\\~^&%$#_{}]", lambda found: _LATEX.get(found[0], f"\\{found[0]}"), text)
        return text.replace(">", r"\textgreater{}")

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escape, cells)) + r" \\"

    yield rf"\begin{{tabular}}{{l{'r' * (len(HEADINGS) - 2)}l}}"
    yield from (r"\hline", line(HEADINGS))
    for title, cells in sections(rows):
        yield from (r"\hline", rf"\multicolumn{{{len(HEADINGS)}}}{{l}}{{{escape(title)}}} \\")
        yield from map(line, cells)
    yield from (r"\hline", r"\end{tabular}")
    yield from (rf"\par {escape(note)}" for note in notes(rows))


def as_csv(rows: Sequence[Row]) -> Iterator[str]:
    fields = [field.name for field in dataclasses.fields(Row)]
    names = [name for name in fields if name not in ("scores", "budget")]
    seeds = [f"score_{number}" for number in range(1, len(rows[0].scores) + 1)]
    yield csv_line([*names[:3], *seeds, *names[3:]])
    for row in rows:
        values = [getattr(row, name) for name in names]
        yield csv_line([*values[:3], *row.scores, *values[3:]])


def write_tables(folder: Path, rows: Sequence[Row]) -> None:
    write_lines(folder / "compare.txt", [as_text(rows)])
    write_lines(folder / "compare.csv", as_csv(rows))
    write_lines(folder / "compare.tex", as_latex(rows))


def _short_names(rows: Sequence[Row]) -> dict[str, str]:
    roles = {row.architecture: row.role for row in rows}
    numbered = enumerate(roles.items(), start=1)
    return {name: f"{role} {n}" for n, (name, role) in numbered if len(name) > _LONGEST_NAME}


def _cells(row: Row) -> list[str]:
    def shown(value: float | None, form: str) -> str:
        return "" if value is None else format(value, form)

    digits = f".{our_metric(row.metric).digits}f"
    interval = ""
    if row.low is not None:
        interval = f"{row.low:+{digits}} to {row.high:+{digits}}"
    seeds_needed = ""
    if row.verdict == Verdict.UNCLEAR:
        seeds_needed = str(row.seeds_needed or f">{MOST_SEEDS}")
    return [
        shown(row.mean, digits),
        shown(row.deviation, digits),
        shown(row.difference, f"+{digits}"),
        interval,
        shown(row.parameters, ","),
        shown(row.step_seconds, ".3f"),
        seeds_needed,
        row.verdict,
    ]
