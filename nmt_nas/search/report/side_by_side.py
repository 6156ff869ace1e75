"""Several studies' courses on shared axes, as in paper 1's figures 5 and 6. All is of dev data."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from matplotlib.figure import Figure

from nmt_nas.scores import Scores
from nmt_nas.search.report import series
from nmt_nas.search.report.axes import DASHES, new_axes, shortened, with_legend
from nmt_nas.search.store import Store
from nmt_nas.search.strategies.base import Strategy

Line = tuple[list[int], list[float]]  # Proposals by number, and a value for each.


class Course(NamedTuple):
    """What a study has proposed. Each field has an entry for each proposal, in their order."""

    run_ids: Sequence[int]
    scores: Sequence[Scores]  # Empty for a child that is not complete.
    entropies: Sequence[float]  # Or none at all, without a controller.

    @classmethod
    def read(cls, store: Store, strategy: type[Strategy]) -> Self:
        proposals = store.proposals()
        scores = {run.id: store.metrics(run) for run in store.ranking()}
        logits = [strategy.logits_of(proposal) for proposal, _ in proposals]
        entropies = series.entropies(logits) if all(logits) else []
        run_ids = [run_id for _, run_id in proposals]
        return cls(run_ids, [scores.get(one, {}) for one in run_ids], entropies)

    @property
    def metrics(self) -> set[str]:
        return {name for scores in self.scores for name in scores}

    def recent_medians(self, metric: str, window: int) -> Line:
        """Gives the proposals that have this score, by number, and the latest `window`'s median.

        A mean would show little but the few children whose perplexity is huge.
        """
        numbers = [n for n, scores in enumerate(self.scores, start=1) if metric in scores]
        values = [self.scores[number - 1][metric] for number in numbers]
        ends = range(1, len(values) + 1)
        return numbers, [float(np.median(values[max(0, end - window) : end])) for end in ends]

    def distinct_so_far(self) -> np.ndarray:
        return np.cumsum(series.are_new(self.run_ids))


def panels(courses: Mapping[str, Course], window: int) -> dict[str, Figure]:
    """Gives a chart for each metric that all the studies have, the entropy, and their variety."""
    figures = {}
    for metric in sorted(set.intersection(*(course.metrics for course in courses.values()))):
        lines = {name: course.recent_medians(metric, window) for name, course in courses.items()}
        caption = f"Dev {metric}: the median of the last {window} proposals that have one"
        figures[caption] = _chart(lines, f"dev {metric}")
    entropies = {name: _numbered(course.entropies) for name, course in courses.items()}
    if any(course.entropies for course in courses.values()):
        figures["Each controller's entropy"] = _chart(
            entropies, "entropy, bits a decision", lowest=0
        )
    distinct = {name: _numbered(course.distinct_so_far()) for name, course in courses.items()}
    figures["The distinct architectures so far"] = _chart(distinct, "architectures", lowest=0)
    return figures


def _numbered(values: Sequence[float] | np.ndarray) -> Line:
    return list(range(1, len(values) + 1)), list(values)


def _chart(lines: Mapping[str, Line], quantity: str, lowest: float | None = None) -> Figure:
    figure, axes = new_axes("proposal", quantity, counts=True)
    styles = ("-", *DASHES)
    for index, (name, (numbers, values)) in enumerate(lines.items()):
        if values:  # A study keeps its colour in a chart that another is missing from.
            style = {"color": f"C{index}", "linestyle": styles[index % len(styles)]}
            axes.plot(numbers, values, label=shortened(name), **style)
    if lowest is not None:  # Otherwise a change of a millionth would fill the chart.
        axes.set_ylim(lowest, 1.1 * max(axes.dataLim.ymax, 0.1))
    return with_legend(figure, axes)
