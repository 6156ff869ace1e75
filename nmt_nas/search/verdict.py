"""What a study has found, in plain sentences."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nmt_nas.console import counted
from nmt_nas.scores import show_score
from nmt_nas.search.budgets import describe_budget
from nmt_nas.search.compare.rows import Row
from nmt_nas.search.compare.significance import Difference, Verdict
from nmt_nas.search.standings import Standing, Standings


class Finding(NamedTuple):
    sentences: list[str]
    # The best child, or else the baseline that no child has beaten. None, before any has a score.
    choice: Standing | None


def find(standings: Standings, compared: Sequence[Row]) -> Finding:
    """`compared` is the table of `compare`, if there is one. Its first metric decides."""
    baseline = standings.baseline
    if not standings.children:
        return Finding(["No child has a score yet."], baseline)
    child = standings.children[0]
    if not baseline:
        sentences = [f"The best child has dev {_score(child)}, {_budget(child, standings)}."]
        if any(one.run.is_baseline for one in standings.ranking):
            sentences.append("No baseline is within the limits.")
        return Finding(sentences, child)

    is_ahead = standings.ranking.index(child) < standings.ranking.index(baseline)
    sentences = [_on_dev(child, baseline, standings, is_ahead)]
    names = (child.run.architecture, child.run.candidate.label)
    row = next((row for row in compared if row.architecture in names), None)
    if row:
        sentences.append(_on_test(row, compared[0]))
        # Fresh seeds overrule the study, though a win counts only against the baseline they met.
        met_the_best = sum(one.run.is_baseline for one in standings.ranking) == 1
        if row.verdict == Verdict.WORSE or (row.verdict == Verdict.BETTER and met_the_best):
            is_ahead = row.verdict == Verdict.BETTER
    elif is_ahead:
        sentences.append("It was chosen for that score, so part of its lead is luck.")
    if not is_ahead:
        sentences.append("Keep the baseline.")
    return Finding(sentences, child if is_ahead else baseline)


def _on_dev(child: Standing, baseline: Standing, standings: Standings, is_ahead: bool) -> str:
    if (child.round_index, len(child.scores)) != (baseline.round_index, len(baseline.scores)):
        return f"{'The baseline' if is_ahead else 'Every child'} diverged in a late round."
    scores = f"dev {_score(child)} against {baseline.shown}, {_budget(child, standings)}"
    if len(child.scores) > 1:
        scores += f" (95% interval of the difference, over seeds: {_interval(child, baseline)})"
    if is_ahead:
        return f"The best child is ahead of the baseline: {scores}."
    return f"No child beat the baseline: the best has {scores}."


def _interval(child: Standing, baseline: Standing) -> str:
    differences = np.subtract(child.scores, baseline.scores)
    difference = Difference(differences.mean(), len(differences), differences.std(ddof=1), 0.0)
    ends = (difference.mean - difference.margin(), difference.mean + difference.margin())
    return " to ".join(show_score(child.metric.name, end, "+") for end in ends)


def _on_test(row: Row, first: Row) -> str:
    seeds = counted(len(row.scores), "fresh seed")
    sentence = f"On {seeds} of {row.budget}, it is {row.verdict}"
    sentence += " from" if row.verdict == Verdict.UNCLEAR else " than"
    sentence += f" {first.architecture[:60] or 'the baseline'}"
    if row.difference is None:
        return f"{sentence}: it diverged."
    sentence += f": {show_score(row.metric, row.difference, '+')} in test {row.metric}"
    if row.low is None or row.high is None:
        return f"{sentence}."
    low, high = (show_score(row.metric, end, "+") for end in (row.low, row.high))
    return f"{sentence} (95% interval {low} to {high})."


def _score(standing: Standing) -> str:
    return f"{standing.metric.name} {standing.shown}"


def _budget(standing: Standing, standings: Standings) -> str:
    settings = standings.settings
    seeds = "one seed" if len(standing.scores) == 1 else f"the mean of {len(standing.scores)} seeds"
    rounds = settings.get("race_rounds", 1)
    if standing.round_index < rounds - 1:
        return f"on {seeds} in round {standing.round_index + 1} of {rounds}"
    if not standing.steps:  # A plugin's task may have none.
        return f"on {seeds}"
    return f"on {seeds} of {describe_budget(settings, standing.steps)}"
