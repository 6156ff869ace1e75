"""The charts that say what a search has found: effects, the race, and the front."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from nmt_nas.scores import Metric
from nmt_nas.search.report.axes import new_axes, shortened, with_legend
from nmt_nas.search.report.effects import Effect
from nmt_nas.search.standings import Standing, Standings

_GREY = "#9aa3ab"


def effects(found: Sequence[Effect], metric: Metric) -> Figure:
    direction = "lower" if metric.lower_is_better else "higher"
    label = f"{metric.name} ({direction} is better)"
    figure, axes = new_axes(label, "", height=0.9 + 0.22 * len(found))
    figure.set_figwidth(5.6)
    ordered = sorted(found, key=lambda effect: metric.gain(effect.size))
    for row, effect in enumerate(ordered):
        color = "C0" if metric.gain(effect.size) > 0 else "C3"
        style = {"color": color, "marker": "o"}
        if not effect.is_clear:
            style = {"color": _GREY, "marker": "o", "markerfacecolor": "white"}
        axes.errorbar(effect.size, row, xerr=effect.margin, markersize=4, **style)
    labels = [f"{shortened(effect.trait, 38)} ({effect.children})" for effect in ordered]
    axes.set_yticks(range(len(ordered)), labels, fontsize=9)
    axes.locator_params(axis="x", nbins=4)
    axes.axvline(0, color="#444", linewidth=1)
    return figure


def race(standings: Standings) -> Figure:
    """Rounds differ in length and in metric, so it follows each run's rank and not its score."""
    figure, axes = new_axes("", "rank")
    stages = [ranked for ranked in standings.by_stage if ranked]
    ranks: dict[int, dict[int, int]] = {}  # By run, then by stage. A late variant skips some.
    for stage, ranked in enumerate(stages):
        for rank, one in enumerate(ranked, start=1):
            ranks.setdefault(one.run.id, {})[stage] = rank
    best_child = standings.children[:1]
    for one in reversed(standings.ranking):
        style = {"color": _GREY, "linewidth": 0.8, "markersize": 2}
        if one.run.is_baseline:
            style = {"color": "#222", "linestyle": "--", "label": shortened(one.run.architecture)}
        elif one in best_child:
            style = {"color": "C0", "label": f"child {one.run.id}", "zorder": 3}
        own = ranks[one.run.id]
        axes.plot(list(own), list(own.values()), marker="o", **style)
    axes.set_xticks(range(len(stages)), map(_stage_name, stages))
    axes.set_yscale("log")
    ticks = [tick for tick in (1, 2, 5, 10, 20, 50, 100, 200, 500) if tick <= len(ranks)]
    axes.set_yticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.invert_yaxis()
    return with_legend(figure, axes)


def front(standings: Standings) -> Figure:
    best = standings.front
    figure, axes = new_axes("ms a sentence, predicted", f"dev {best[0].metric.name}")
    last_round = [one for one in standings.ranking if one.round_index == best[0].round_index]

    def points(own: Sequence[Standing]) -> tuple[list[float], list[float]]:
        return [one.latency_ms for one in own], [one.score for one in own]

    axes.scatter(
        *points([one for one in last_round if not one.run.is_baseline]), 14, label="children"
    )
    baselines = [one for one in last_round if one.run.is_baseline]
    axes.scatter(*points(baselines), 60, "black", "+", label="baseline")
    axes.step(*points(best), "o-", where="post", color="C1", fillstyle="none", label="front")
    for one in best:
        place = (one.latency_ms, one.score)
        axes.annotate(one.run.id, place, (0, 6), textcoords="offset points", ha="center")
    axes.margins(0.1)
    return with_legend(figure, axes)


def _stage_name(ranked: Sequence[Standing]) -> str:
    seeds = len(ranked[0].scores)
    return f"round {ranked[0].round_index + 1}" if seeds == 1 else f"{seeds} seeds"
