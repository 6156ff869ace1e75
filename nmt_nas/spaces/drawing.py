"""Draws diagrams with Matplotlib."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from nmt_nas.errors import InputError
from nmt_nas.files import replacing
from nmt_nas.spaces.diagram import Diagram

_FORMATS = ("png", "svg", "pdf")
# Users' words stay words: no $math$, and in an SVG the viewer's fonts, which cover their script.
STYLE = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10}


def draw(diagram: Diagram) -> Figure:
    lines = [box.label.split("\n") for box in diagram]
    column_inches = 0.3 + 0.08 * max(len(line) for label in lines for line in label)
    row_inches = 0.32 + 0.16 * max(map(len, lines))
    columns, rows = [box.column for box in diagram], [box.row for box in diagram]
    left, right, top = min(columns) - 0.7, max(columns) + 0.7, max(rows) + 0.5
    figure = Figure((column_inches * (right - left), row_inches * (top + 0.5)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(-0.5, top))
    axes.set_axis_off()
    frames: list[Any] = []
    for box in diagram:
        style = {"boxstyle": "round", "fc": "#e3edf7" if box.inputs else "#f7efdc", "ec": "#456"}
        text = axes.text(box.column, box.row, box.label, ha="center", va="center", bbox=style)
        frames.append(text.get_bbox_patch())
    figure.draw_without_rendering()
    # Arrows end at the frames. A frame's own place is in pixels, which differ between formats.
    patches = []
    for frame in frames:
        x, y, width, height = (
            frame.get_window_extent().transformed(axes.transData.inverted()).bounds
        )
        patches.append(Rectangle((x, y), width, height, transform=axes.transData))
    for box, patch in zip(diagram, patches, strict=True):
        for order, index in enumerate(box.inputs):
            source = diagram[index]
            is_hidden = source.column == box.column and box.row - source.row > 1
            bend = 0.5 if is_hidden or index in box.inputs[:order] else 0
            arrow = {"arrowstyle": "->", "color": "#456", "connectionstyle": f"arc3,rad={bend}"}
            arrow_ends = {"patchA": patches[index], "patchB": patch, "shrinkA": 0, "shrinkB": 0}
            ends = (box.column, box.row), (source.column, source.row)
            axes.annotate("", *ends, arrowprops=arrow | arrow_ends, zorder=1)
    return figure


def save(diagram: Diagram, image_file: str) -> None:
    path = Path(image_file).expanduser()
    kind = path.suffix.lower().lstrip(".")
    if kind not in _FORMATS:
        raise InputError(f"--image_file must end in one of: .{', .'.join(_FORMATS)}.")
    if not path.parent.is_dir():
        raise InputError(f"--image_file: there is no folder {path.parent}.")
    with matplotlib.rc_context(STYLE), replacing(path) as partial:
        draw(diagram).savefig(partial, format=kind, dpi=150)
