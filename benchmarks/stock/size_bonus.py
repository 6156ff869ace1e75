"""Would --race_size_bonus have helped a short round to predict the last? It trains nothing."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.agreement import spearman
from benchmarks.stock.trials import Lab
from nmt_nas.scores import BITS_PER_CHARACTER
from nmt_nas.search.config import SearchConfig
from nmt_nas.search.rewards import Rewards
from nmt_nas.search.standings import Standings

_BONUSES = (0.0, 0.2, 0.4, 0.6, 0.8)
_REWARDS = Rewards(BITS_PER_CHARACTER, SearchConfig())


class _Child(NamedTuple):
    short_bits: float
    parameters: int
    last_sacrebleu: float


def replay(lab: Lab, corpus: str, study_names: Sequence[str]) -> None:
    """The random children that were trained to the end are the last study's."""
    studies = [lab.standings(corpus, name) for name in study_names]
    groups = {
        ("random", 1): _trained_to_the_end(lab, corpus, studies[-1]),
        ("promoted", 1): _promoted(studies, round_index=0),
        ("promoted", 2): _promoted(studies, round_index=1),
    }
    for (name, short_round), children in groups.items():
        if not children:  # The random ones have yet to be trained to the end.
            continue
        last = [child.last_sacrebleu for child in children]
        for bonus in _BONUSES:
            rewards = [_REWARDS.of(one.short_bits) * one.parameters**bonus for one in children]
            group = {"corpus": corpus, "children": name, "count": len(children)}
            key = {**group, "round": short_round, "bonus": bonus}
            lab.table("size_bonus").row(key, functools.partial(spearman, rewards, last))


def _trained_to_the_end(lab: Lab, corpus: str, study: Standings) -> list[_Child]:
    sizes = {one.run.architecture: one.footprint.parameters for one in study.by_stage[0]}
    return [
        _Child(
            float(row["first_bits_per_character"]),
            sizes[row["changes"]],
            float(row["last_sacrebleu"]),
        )
        for row in lab.table("first_and_last_rounds").rows
        if row["corpus"] == corpus
    ]


def _promoted(studies: list[Standings], round_index: int) -> list[_Child]:
    """Gives those of that round that reached the last. One that did so twice counts once."""
    children: dict[str, _Child] = {}
    for study in studies:
        last_round = study.leaders[0].round_index
        last = {one.run.id: one.score for one in study.ranking if one.round_index == last_round}
        for one in study.by_stage[round_index]:
            if one.run.id in last:
                child = _Child(one.score, one.footprint.parameters, last[one.run.id])
                children.setdefault(one.run.architecture, child)
    return list(children.values())
