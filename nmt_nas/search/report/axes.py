"""What a report's charts share. Each is narrow enough to read on a phone."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nmt_nas.scores import Metric
from nmt_nas.search.report.effects import usual_range

DASHES = ("--", ":", "-.")  # So that lines differ in print too.
_WIDTH = 4.4
_HEIGHT = 3.3
_LONGEST_LABEL = 34


def new_axes(x: str, y: str, counts: bool = False, height: float = _HEIGHT) -> tuple[Figure, Any]:
    figure = Figure((_WIDTH, height), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x, ylabel=y, axisbelow=True)
    axes.grid(color="#e6e6e6")
    axes.spines[["top", "right"]].set_visible(False)
    if counts:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return figure, axes


def leave_out_outliers(axes: Any, scores: Sequence[float], metric: Metric) -> None:
    """A few very bad scores would squash all the others into a line. The best are always shown."""
    gains = list(map(metric.gain, scores))
    if not gains:
        return
    worst_usual, _ = usual_range(gains)
    shown = [score for score in scores if metric.gain(score) >= worst_usual]
    if len(shown) < len(scores):
        margin = 0.08 * (max(shown) - min(shown))
        axes.set_ylim(min(shown) - margin, max(shown) + margin)
        axes.set_title(
            f"{len(scores) - len(shown)} far worse, off the chart", loc="right", fontsize=9
        )


def with_legend(figure: Figure, axes: Any) -> Figure:
    if labels := axes.get_legend_handles_labels()[1]:
        columns = 1 if max(map(len, labels)) > 24 else 2
        figure.legend(loc="outside lower center", ncols=columns, frameon=False, fontsize=9)
        figure.set_figheight(_HEIGHT - 0.3 + 0.2 * math.ceil(len(labels) / columns))
    return figure


def shortened(text: str, most: int = _LONGEST_LABEL) -> str:
    """Also drops control characters, which SVG cannot hold."""
    text = "".join(filter(str.isprintable, text))
    return text if len(text) <= most else f"{text[: most - 1]}…"
