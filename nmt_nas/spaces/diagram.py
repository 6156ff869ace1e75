"""An architecture as boxes and arrows."""

import itertools
import statistics
from collections.abc import Sequence
from typing import NamedTuple


class Box(NamedTuple):
    """One value of an architecture, and its place in the picture."""

    label: str
    inputs: tuple[int, ...]  # The indices of the earlier boxes whose arrows end here.
    column: float
    row: float  # Values flow upwards, from row 0.


Diagram = Sequence[Box]
# A box's label and inputs, before it has a place. One without inputs is a *source*.
Step = tuple[str, tuple[int, ...]]


def layered(steps: Sequence[Step]) -> Diagram:
    """Places each step above its inputs, and each source just below its first use."""
    inputs_of = [inputs for _, inputs in steps]
    rows = _rows(inputs_of)
    columns = _columns(inputs_of, rows)
    return [
        Box(label, inputs, columns[box], rows[box]) for box, (label, inputs) in enumerate(steps)
    ]


def _rows(inputs_of: Sequence[tuple[int, ...]]) -> list[int]:
    rows: list[int] = []
    for inputs in inputs_of:
        rows.append(1 + max((rows[below] for below in inputs), default=-1))
    for box, inputs in enumerate(inputs_of):
        rows_of_uses = [rows[user] for user, read in enumerate(inputs_of) if box in read]
        if rows_of_uses and not inputs:
            rows[box] = min(rows_of_uses) - 1
    return rows


def _columns(inputs_of: Sequence[tuple[int, ...]], rows: Sequence[int]) -> dict[int, float]:
    """Fills each row from the left, with every box as near to the mean of its inputs as fits."""
    columns: dict[int, float] = {}
    for row in sorted(set(rows)):
        members = [box for box in range(len(rows)) if rows[box] == row]
        wanted = {
            box: statistics.fmean(columns[below] for below in inputs_of[box])
            for box in members
            if inputs_of[box]
        }
        # A source goes just after what it is joined with, so that its arrow crosses no box.
        beside_partner = {
            box: wanted[partner] + 1e-3
            for inputs in inputs_of
            for box, partner in itertools.permutations(inputs, 2)
            if partner in wanted
        }
        order = beside_partner | wanted

        first_free = min(wanted.values(), default=0)
        for box in sorted(members, key=lambda box: order.get(box, len(rows))):
            columns[box] = max(first_free, wanted.get(box, first_free))
            first_free = columns[box] + 1
    return columns
