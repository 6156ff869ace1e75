"""Draws diagrams with Matplotlib."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from nmt_nas.errors import InputError
from nmt_nas.files import replacing
from nmt_nas.spaces.diagram import Diagram

_FORMATS = ("png", "svg", "pdf")
# Users' words stay words: no $math$, and in an SVG the viewer's fonts, which cover their script.
STYLE = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10}
_LINE_COLOR = "#456"
_SOURCE_COLOR = "#f7efdc"
_VALUE_COLOR = "#e3edf7"


def draw(diagram: Diagram) -> Figure:
    """Draws a diagram on a new figure that just fits it."""
    figure, axes = _blank_figure(diagram)
    frames = _draw_boxes(figure, axes, diagram)
    _draw_arrows(axes, diagram, frames)
    return figure


def _blank_figure(diagram: Diagram) -> tuple[Figure, Axes]:
    """Makes axes whose units are a column and a row, each large enough for any label."""
    labels = [box.label.split("\n") for box in diagram]
    column_inches = 0.3 + 0.08 * max(len(line) for lines in labels for line in lines)
    row_inches = 0.32 + 0.16 * max(len(lines) for lines in labels)

    left = min(box.column for box in diagram) - 0.7
    right = max(box.column for box in diagram) + 0.7
    bottom = -0.5
    top = max(box.row for box in diagram) + 0.5

    figure = Figure((column_inches * (right - left), row_inches * (top - bottom)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()
    return figure, axes


def _draw_boxes(figure: Figure, axes: Axes, diagram: Diagram) -> list[Rectangle]:
    """Writes each label in a frame, and returns the frames' outlines."""
    frames: list[Any] = []
    for box in diagram:
        fill = _VALUE_COLOR if box.inputs else _SOURCE_COLOR
        style = {"boxstyle": "round", "facecolor": fill, "edgecolor": _LINE_COLOR}
        text = axes.text(box.column, box.row, box.label, ha="center", va="center", bbox=style)
        frames.append(text.get_bbox_patch())
    figure.draw_without_rendering()  # Only now do the frames have a size.

    # A frame's own place is in pixels, which differ between formats.
    outlines = []
    for frame in frames:
        in_pixels = frame.get_window_extent()
        x, y, width, height = in_pixels.transformed(axes.transData.inverted()).bounds
        outlines.append(Rectangle((x, y), width, height, transform=axes.transData))
    return outlines


def _draw_arrows(axes: Axes, diagram: Diagram, frames: list[Rectangle]) -> None:
    for box, frame in zip(diagram, frames, strict=True):
        for order, index in enumerate(box.inputs):
            origin = diagram[index]
            # A straight arrow would lie under the boxes in between, or under its twin.
            skips_rows = origin.column == box.column and box.row - origin.row > 1
            is_repeated = index in box.inputs[:order]
            bend = 0.5 if skips_rows or is_repeated else 0
            arrow = {
                "arrowstyle": "->",
                "color": _LINE_COLOR,
                "connectionstyle": f"arc3,rad={bend}",
                "patchA": frames[index],
                "patchB": frame,
                "shrinkA": 0,
                "shrinkB": 0,
            }
            head = (box.column, box.row)
            tail = (origin.column, origin.row)
            axes.annotate("", head, tail, arrowprops=arrow, zorder=1)


def save(diagram: Diagram, image_file: str) -> None:
    """Draws a diagram into a file, in the format that its name ends with."""
    path = Path(image_file).expanduser()
    kind = path.suffix.lower().lstrip(".")
    if kind not in _FORMATS:
        raise InputError(f"--image_file must end in one of: .{', .'.join(_FORMATS)}.")
    if not path.parent.is_dir():
        raise InputError(f"--image_file: there is no folder {path.parent}.")
    with matplotlib.rc_context(STYLE), replacing(path) as partial:
        draw(diagram).savefig(partial, format=kind, dpi=150)
