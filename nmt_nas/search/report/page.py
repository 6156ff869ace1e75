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

from nmt_nas.search.compare import table
from nmt_nas.search.compare.rows import Row
from nmt_nas.search.config import SearchConfig
from nmt_nas.search.report import charts, series
from nmt_nas.search.store import Run, Store
from nmt_nas.spaces import drawing
from nmt_nas.spaces.space import DecisionSpace, Space

_WINNERS, _WINDOW = 3, 20


def render(
    store: Store,
    space: Space,
    search: SearchConfig,
    controls: Mapping[str, Sequence[Run]],
    compared: Sequence[Row],
    **texts: str,
) -> str:
    """`texts` are the study's `name`, and the commands that `repeat` and `compare` it."""
    proposals, runs = store.proposals(), store.runs()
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
            minutes=store.settings().get("minutes_used", 0),
            proposals=len(proposals),
            states=collections.Counter(run.state for run in runs if not run.is_baseline),
            baselines=[run for run in runs if run.is_baseline],
            winners=[_winner(run, store, space) for run in ranking[:_WINNERS]],
            progress=_progress(runs, proposals, search, controls),
            learning=_learning(runs, proposals, space, search, store.settings()["random_seed"]),
            costs=_costs(runs, search),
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
    found = store.attention(run)
    return {
        "run": run,
        "formula": space.formula(run.architecture),
        "drawing": drawing.draw(space.diagram(run.architecture)),
        "attention": charts.attention(found) if found and found.queries and found.keys else None,
    }


def _progress(
    runs: Sequence[Run],
    proposals: series.Proposals,
    search: SearchConfig,
    controls: Mapping[str, Sequence[Run]],
) -> dict[str, Figure]:
    if not (proposals and any(run.score is not None for run in runs)):
        return {}
    studies = {f"this study ({search.strategy})": runs, **controls}
    shares = series.share_that_is_new(proposals, runs, _WINDOW)
    return {
        "The best child against time": charts.progress(studies, search),
        "Every child that has a score": charts.children(runs, search),
        "The share of proposals that are new": charts.novelty(shares, _WINDOW),
    }


def _learning(
    runs: Sequence[Run], proposals: series.Proposals, space: Space, search: SearchConfig, seed: int
) -> dict[str, Figure]:
    notes = proposals[0][0].notes if proposals else {}
    if search.strategy == "ppo" and notes and isinstance(space, DecisionSpace):
        odds = series.option_odds(proposals[-_WINDOW:])
        return {
            "The controller's odds in its latest proposals": charts.option_odds(
                space.decisions, odds
            ),
            "Its entropy, which falls as it settles": charts.entropy(series.entropies(proposals)),
        }
    if "generation" in notes:
        populations = series.generations(
            search.strategy_class()(space, search, seed), proposals, runs
        )
        if figures := list(map(search.best_and_median, populations)):
            return {"Each generation's population": charts.generations(figures, search)}
    return {}


def _costs(runs: Sequence[Run], search: SearchConfig) -> dict[str, Figure]:
    figures = {}
    for field, name in (("parameters", "size"), ("step_seconds", "time")):
        if own := [run for run in runs if run.state == "complete" and getattr(run, field)]:
            figures[f"Score against {name}"] = charts.cost(own, field, search)
    return figures


def _troubles(runs: Sequence[Run]) -> dict[tuple[str, str], list[int]]:
    """Ids by state and cause."""
    troubles = collections.defaultdict(list)
    for run in runs:
        if run.cause and run.state in ("failed", "diverged", "stopped"):
            troubles[run.state, run.cause].append(run.id)
    return dict(sorted(troubles.items()))
