"""The charts of a study's course: its progress, its strategy, and its children's costs."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from nmt_nas.scores import AttentionMap, Metric
from nmt_nas.search.fronts import pareto_front
from nmt_nas.search.report import series
from nmt_nas.search.report.axes import DASHES, leave_out_outliers, new_axes, shortened, with_legend
from nmt_nas.search.runs import Run
from nmt_nas.search.task import State

_MOST_VECTOR_POINTS = 1000  # More are drawn as one image, to keep the page small.


def progress(studies: Mapping[str, Sequence[Run]], metric: Metric) -> Figure:
    """The first of `studies` is the report's own, and gives the baselines."""
    figure, axes = new_axes("minutes", f"best dev {metric.name}")
    for index, (name, runs) in enumerate(studies.items()):
        if records := series.best_so_far(runs):
            minutes = [*(run.minute for run in records), max(run.minute or 0 for run in runs)]
            scores = [run.score for run in (*records, records[-1])]
            marks = {"marker": "os^v"[index % 4], "markevery": slice(-1), "markersize": 4}
            axes.step(minutes, scores, where="post", label=shortened(name), **marks)
    _baselines(axes, next(iter(studies.values())))
    axes.set_xlim(left=0)
    leave_out_outliers(axes, _scores([run for runs in studies.values() for run in runs]), metric)
    return with_legend(figure, axes)


def children(runs: Sequence[Run], metric: Metric) -> Figure:
    figure, axes = new_axes("child", f"dev {metric.name}", counts=True)
    numbered = list(enumerate((run for run in runs if run.is_child), start=1))
    for state, marker in ((State.COMPLETE, "o"), (State.STOPPED, "x")):
        own = [
            (n, run.score) for n, run in numbered if run.state == state and run.score is not None
        ]
        if own:
            is_many = len(own) > _MOST_VECTOR_POINTS
            axes.scatter(
                *zip(*own, strict=True), 14, marker=marker, label=state, rasterized=is_many
            )
    _baselines(axes, runs)
    leave_out_outliers(axes, _scores(runs), metric)
    return with_legend(figure, axes)


def novelty(shares: np.ndarray, window: int) -> Figure:
    figure, axes = new_axes("proposal", f"new, of the last {window}", counts=True)
    axes.plot(np.arange(1, len(shares) + 1), shares)
    axes.set_ylim(-0.02, 1.02)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def entropy(bits: Sequence[float]) -> Figure:
    figure, axes = new_axes("proposal", "entropy, bits a decision", counts=True)
    axes.plot(np.arange(1, len(bits) + 1), bits)
    axes.set_ylim(0, 1.1 * max(*bits, 0.1))
    return figure


def option_odds(decisions: Sequence[Sequence[str]], odds: Sequence[np.ndarray]) -> Figure:
    options = list(dict.fromkeys(option for decision in decisions for option in decision))
    grid = np.full((len(options), len(decisions)), np.nan)
    for column, (decision, own) in enumerate(zip(decisions, odds, strict=True)):
        grid[list(map(options.index, decision)), column] = own
    figure, axes = new_axes("decision", "", counts=True, height=1.2 + 0.2 * min(len(options), 40))
    extent = (0.5, len(decisions) + 0.5, len(options) - 0.5, -0.5)
    top = max(0.5, np.nanmax(grid))  # Even odds stay pale.
    image = axes.imshow(
        grid, "Blues", vmin=0, vmax=top, aspect="auto", extent=extent, interpolation="none"
    )
    axes.set_yticks(range(len(options)), options)
    axes.grid(False)
    figure.colorbar(image, label="probability")
    return figure


def generations(figures: Sequence[tuple[float, float]], metric: Metric) -> Figure:
    figure, axes = new_axes("generation", f"dev {metric.name}", counts=True)
    best, median = zip(*figures, strict=True)
    axes.plot(best, "o-", label="best")
    axes.plot(median, "s--", label="median")
    return with_legend(figure, axes)


def cost(runs: Sequence[Run], field: str, metric: Metric) -> Figure:
    """`runs` are complete, and have that field."""
    figure, axes = new_axes(field.replace("step_seconds", "seconds a step"), f"dev {metric.name}")

    def points(own: Sequence[Run]) -> tuple[list[Any], list[Any]]:
        return [getattr(run, field) for run in own], [run.score for run in own]

    is_many = len(runs) > _MOST_VECTOR_POINTS
    own = points([run for run in runs if not run.is_baseline])
    axes.scatter(*own, 14, label="children", rasterized=is_many)
    if baselines := [run for run in runs if run.is_baseline]:
        axes.scatter(*points(baselines), 40, "black", "+", label="baselines")
    front = pareto_front(runs, attrgetter(field), lambda run: metric.gain(run.score or 0))
    axes.step(
        *points(front), "o-", where="post", color="C1", fillstyle="none", label="Pareto front"
    )
    axes.xaxis.set_major_locator(MaxNLocator(4))
    if field == "parameters":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    leave_out_outliers(axes, _scores(runs), metric)
    return with_legend(figure, axes)


def attention(found: AttentionMap) -> Figure:
    figure = Figure((4.0, 1.3 + 0.19 * len(found.queries)), layout="constrained")
    axes = figure.subplots()
    axes.imshow(found.weights, "Blues", vmin=0, aspect="auto", interpolation="none")
    axes.set_xticks(range(len(found.keys)), [shortened(key, 14) for key in found.keys], rotation=90)
    axes.set_yticks(range(len(found.queries)), [shortened(query, 14) for query in found.queries])
    return figure


def _baselines(axes: Any, runs: Sequence[Run]) -> None:
    complete = (run for run in runs if run.is_baseline and run.is_complete)
    for index, run in enumerate(complete):
        style = {"linestyle": DASHES[index % len(DASHES)], "color": "#444", "linewidth": 1}
        axes.axhline(run.score, label=shortened(run.architecture), **style)


def _scores(runs: Sequence[Run]) -> list[float]:
    return [run.score for run in runs if run.score is not None]
