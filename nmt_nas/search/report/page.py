"""Gathers a study's figures, and fills the page's template."""

import base64
import collections
import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from nmt_nas.scores import Metric
from nmt_nas.search.compare import table
from nmt_nas.search.compare.rows import Row
from nmt_nas.search.report import charts, series
from nmt_nas.search.rewards import Rewards
from nmt_nas.search.runs import Run
from nmt_nas.search.store import Store
from nmt_nas.search.strategies.catalog import SearchSettings
from nmt_nas.search.study_format import saved_metric
from nmt_nas.spaces import drawing
from nmt_nas.spaces.space import DecisionSpace, Space

_WINNERS = 3
_WINDOW = 20  # The latest proposals, over which a chart averages.


def render(
    store: Store,
    space: Space,
    search: SearchSettings,
    controls: Mapping[str, Sequence[Run]],
    compared: Sequence[Row],
    **texts: str,
) -> str:
    """`texts` are the study's `name`, and the commands that `repeat` and `compare` it."""
    settings = store.settings()
    metric = saved_metric(settings)
    proposals = store.proposals()
    runs = store.runs()
    ranking = [run for run in store.ranking() if not run.is_baseline]
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    options: dict[str, Any] = {"trim_blocks": True, "undefined": jinja2.StrictUndefined}
    environment = jinja2.Environment(autoescape=True, **options)
    with matplotlib.rc_context(drawing.STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text.
        environment.filters["inline"] = _data_url
        return environment.from_string(template).render(
            **texts,
            search=search,
            runs=runs,
            minutes=settings.get("minutes_used", 0),
            proposals=len(proposals),
            states=collections.Counter(run.state for run in runs if not run.is_baseline),
            baselines=[run for run in runs if run.is_baseline],
            winners=[_winner(run, store, space) for run in ranking[:_WINNERS]],
            progress=_progress(runs, proposals, search.strategy, metric, controls),
            learning=_learning(runs, proposals, space, search, metric, settings["random_seed"]),
            costs=_costs(runs, metric),
            troubles=_troubles(runs),
            headings=table.HEADINGS,
            sections=list(table.sections(compared)),
            notes=table.notes(compared) if compared else [],
        )


def _data_url(figure: Figure) -> str:
    """As an image, an SVG can neither run scripts nor fetch anything."""
    content = io.BytesIO()
    figure.savefig(content, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"


def _winner(run: Run, store: Store, space: Space) -> dict[str, Any]:
    diagrams = [part.diagram(part.architecture_of(run.candidate)) for part in space.parts]
    attention = store.attention(run)
    has_attention = attention and attention.queries and attention.keys
    return {
        "run": run,
        "formula": space.formula(space.architecture_of(run.candidate)),
        "drawings": [drawing.draw(diagram) for diagram in diagrams if diagram],
        "attention": charts.attention(attention) if attention and has_attention else None,
    }


def _progress(
    runs: Sequence[Run],
    proposals: series.Proposals,
    strategy: str,
    metric: Metric,
    controls: Mapping[str, Sequence[Run]],
) -> dict[str, Figure]:
    if not (proposals and any(run.score is not None for run in runs)):
        return {}
    studies = {f"this study ({strategy})": runs, **controls}
    shares = series.share_that_is_new(proposals, runs, _WINDOW)
    return {
        "The best child against time": charts.progress(studies, metric),
        "Every child that has a score": charts.children(runs, metric),
        "The share of proposals that are new": charts.novelty(shares, _WINDOW),
    }


def _learning(
    runs: Sequence[Run],
    proposals: series.Proposals,
    space: Space,
    search: SearchSettings,
    metric: Metric,
    seed: int,
) -> dict[str, Figure]:
    if not proposals:
        return {}
    strategy = search.strategy_class()
    logits = [strategy.logits_of(proposal) for proposal, _ in proposals]
    if all(logits) and isinstance(space, DecisionSpace):
        odds = charts.option_odds(space.decisions, series.option_odds(logits[-_WINDOW:]))
        return {
            "The controller's odds in its latest proposals": odds,
            "Its entropy, which falls as it settles": charts.entropy(series.entropies(logits)),
        }
    first_proposal, _ = proposals[0]
    if "generation" in first_proposal.notes:
        populations = series.generations(strategy(space, search, seed), proposals, runs)
        if figures := list(map(Rewards(metric, search).best_and_median, populations)):
            return {"Each generation's population": charts.generations(figures, metric)}
    return {}


def _costs(runs: Sequence[Run], metric: Metric) -> dict[str, Figure]:
    figures = {}
    for field, name in (("parameters", "size"), ("step_seconds", "time")):
        if measured := [run for run in runs if run.is_complete and getattr(run, field)]:
            figures[f"Score against {name}"] = charts.cost(measured, field, metric)
    return figures


def _troubles(runs: Sequence[Run]) -> dict[tuple[str, str], list[int]]:
    """Gives the ids of the runs that did not complete, by state and cause."""
    troubles = collections.defaultdict(list)
    for run in runs:
        if run.cause and not run.is_complete and not run.state.is_pending:
            troubles[str(run.state), run.cause].append(run.id)
    return dict(sorted(troubles.items()))
