"""An architecture as boxes and arrows."""

import itertools
import statistics
from collections.abc import Sequence
from typing import NamedTuple


class Box(NamedTuple):
    label: str
    inputs: tuple[int, ...]  # Earlier boxes.
    column: float
    row: float  # Values flow upwards, from row 0.


Diagram = Sequence[Box]


def layered(steps: Sequence[tuple[str, tuple[int, ...]]]) -> Diagram:
    """Places each (label, inputs) above its inputs, and each source just below its first use."""
    rows: list[int] = []
    for _, inputs in steps:
        rows.append(1 + max((rows[index] for index in inputs), default=-1))
    for index, (_, inputs) in enumerate(steps):
        uses = [rows[user] for user, (_, read) in enumerate(steps) if index in read]
        rows[index] = min(uses) - 1 if uses and not inputs else rows[index]

    columns: dict[int, float] = {}
    for row in sorted(set(rows)):
        members = [index for index in range(len(steps)) if rows[index] == row]
        wanted = {
            index: statistics.fmean(columns[below] for below in steps[index][1])
            for index in members
            if steps[index][1]
        }
        free = min(wanted.values(), default=0)
        # A source goes beside what it is joined with, so that its arrow crosses no box.
        order = {
            index: wanted[other] + 1e-3
            for _, inputs in steps
            for index, other in itertools.permutations(inputs, 2)
            if other in wanted
        } | wanted
        for index in sorted(members, key=lambda index: order.get(index, len(steps))):
            columns[index] = max(free, wanted.get(index, free))
            free = columns[index] + 1
    return [Box(*step, columns[index], rows[index]) for index, step in enumerate(steps)]
