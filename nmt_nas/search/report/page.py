"""Gathers a study's figures, and fills the page's template."""

import base64
import collections
import contextlib
import io
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib
from matplotlib.figure import Figure

from nmt_nas.scores import Metric, Sample, show_score
from nmt_nas.search.compare import table
from nmt_nas.search.compare.rows import Row
from nmt_nas.search.report import charts, effects, race_charts, series, side_by_side
from nmt_nas.search.results import Step
from nmt_nas.search.rewards import Rewards
from nmt_nas.search.runs import Run
from nmt_nas.search.standings import Standing, Standings
from nmt_nas.search.store import Store
from nmt_nas.search.strategies.catalog import SearchSettings
from nmt_nas.search.study_format import saved_metric
from nmt_nas.settings import Values
from nmt_nas.spaces import drawing
from nmt_nas.spaces.space import DecisionSpace, Space

_WINNERS = 3
_MOST_EFFECTS = 16
_WINDOW = 20  # The latest proposals, over which a chart averages.


class Answer(NamedTuple):
    """What a page says first."""

    title: str
    sentences: Sequence[str]
    steps: Sequence[Step] = ()
    samples: Sequence[Sample] = ()  # Of the model that the sentences are about.


class Control(NamedTuple):
    """Another study of the same data."""

    name: str
    reward_metric: str
    runs: Sequence[Run]
    course: side_by_side.Course


def render(answer: Answer, study: Values | None = None) -> str:
    """Makes the page. `study` is from `gather`; a model that no search has chosen has none."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["inline"] = _data_url
    environment.filters["score"] = lambda score, metric: show_score(metric, score)
    with _drawing():
        template = environment.get_template("study.html" if study else "page.html")
        return template.render(answer=answer, **(study or {}))


def gather(
    store: Store,
    space: Space,
    search: SearchSettings,
    controls: Sequence[Control],
    compared: Sequence[Row],
    repeat: str,
    compare: Step | None,
) -> Values:
    """Gives all that the page shows of a study. `repeat` and `compare` are its commands."""
    standings = Standings(store)
    settings = standings.settings
    metric = saved_metric(settings)
    proposals = store.proposals()
    runs = store.runs()
    distinct = series.unlike([one.run for one in standings.children], _WINNERS)
    winners = [one for one in standings.children if one.run in distinct]
    with _drawing():
        return {
            "repeat": repeat,
            "compare": compare,
            "search": search,
            "runs": runs,
            "proposals": len(proposals),
            "states": collections.Counter(run.state for run in runs if not run.is_baseline),
            "leaders": [one for one in standings.ranking if one in winners or one.run.is_baseline],
            "winners": [_winner(one, store, space) for one in winners],
            "effects": _effects(standings, space, metric),
            "race": race_charts.race(standings) if len(standings.by_stage) > 1 else None,
            "stages": [ranked for ranked in standings.by_stage if ranked],
            "front": standings.front,
            "front_chart": race_charts.front(standings) if standings.front else None,
            "sample_pairs": _sample_pairs(standings, store),
            "progress": _progress(runs, proposals, search.strategy, metric, controls),
            "side_by_side": _side_by_side(store, search, controls),
            "learning": _learning(runs, proposals, space, search, metric, settings["random_seed"]),
            "costs": _costs(runs, metric),
            "troubles": _troubles(runs),
            "headings": table.HEADINGS,
            "sections": list(table.sections(compared)),
            "notes": table.notes(compared) if compared else [],
        }


@contextlib.contextmanager
def _drawing() -> Iterator[None]:
    with matplotlib.rc_context(drawing.STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser draws the text.
        yield


def _data_url(figure: Figure) -> str:
    """As an image, an SVG can neither run scripts nor fetch anything."""
    content = io.BytesIO()
    figure.savefig(content, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"


def _winner(standing: Standing, store: Store, space: Space) -> dict[str, Any]:
    candidate = standing.run.candidate
    parts = [part for part in space.parts if part.flag in candidate]
    diagrams = [part.diagram(part.architecture_of(candidate)) for part in parts]
    attention = store.attention(standing.run)
    has_attention = attention and attention.queries and attention.keys
    return {
        "standing": standing,
        "formula": space.formula(space.architecture_of(candidate)),
        "drawings": [drawing.draw(diagram) for diagram in diagrams if diagram],
        "attention": charts.attention(attention) if attention and has_attention else None,
    }


def _effects(standings: Standings, space: Space, metric: Metric) -> Figure | None:
    """Only the first round has enough children."""
    members = [one for one in standings.by_stage[0] if space.key_of(one.run.candidate)]
    traits = [space.traits(space.architecture_of(one.run.candidate)) for one in members]
    found = effects.estimate(traits, [one.score for one in members])
    return race_charts.effects(found[:_MOST_EFFECTS], metric) if found else None


def _sample_pairs(standings: Standings, store: Store) -> list[tuple[Sample, Sample]]:
    """Gives the best child's samples beside the baseline's, if both have some."""
    if not standings.children or not standings.baseline:
        return []
    runs = (standings.children[0].run, standings.baseline.run)
    of_child, of_baseline = map(store.records.samples, runs)
    return list(zip(of_child, of_baseline, strict=False))


def _progress(
    runs: Sequence[Run],
    proposals: series.Proposals,
    strategy: str,
    metric: Metric,
    controls: Sequence[Control],
) -> dict[str, Figure]:
    if not (proposals and any(run.score is not None for run in runs)):
        return {}
    alike = {one.name: one.runs for one in controls if one.reward_metric == metric.name}
    studies = {_own_name(strategy): runs, **alike}
    shares = series.share_that_is_new(proposals, runs, _WINDOW)
    return {
        "The best child against time": charts.progress(studies, metric),
        "Every child that has a score": charts.children(runs, metric),
        "The share of proposals that are new": charts.novelty(shares, _WINDOW),
    }


def _side_by_side(
    store: Store, search: SearchSettings, controls: Sequence[Control]
) -> dict[str, Figure]:
    if not controls:
        return {}
    own = side_by_side.Course.read(store, search.strategy_class())
    courses = {_own_name(search.strategy): own}
    courses |= {control.name: control.course for control in controls}
    return side_by_side.panels(courses, _WINDOW)


def _own_name(strategy: str) -> str:
    return f"this study ({strategy})"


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
