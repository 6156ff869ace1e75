"""The leader's variants, which join a race late: what its first rounds cannot find."""

import math
from collections.abc import Sequence
from typing import TypeGuard

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.search.plan import Plan
from nmt_nas.spaces.candidate import Candidate
from nmt_nas.spaces.changes import Changes
from nmt_nas.spaces.space import Space

# A reward knows nothing of speed, so a strategy leaves the quick children behind. The quick variant
# has the leader's gains, and decodes in this share of the unchanged model's time.
_SHARE_OF_LATENCY = 0.5


def most_late_variants(space: Space) -> int:
    any_member = space.sample(np.random.default_rng(0))
    return len(space.late_variants(any_member))


def has_quick_variant(space: Space) -> TypeGuard[Changes]:
    return isinstance(space, Changes) and bool(space.economies)


def late_variants(plan: Plan, leader: Candidate) -> list[str]:
    """Gives the edits of the leader that only a full run can judge."""
    space = plan.space
    if space.key_of(leader) is None:
        return []
    return space.late_variants(space.architecture_of(leader))


def quick_variants(plan: Plan, leader: Candidate) -> list[str]:
    """Gives the leader, cut down to decode quickly, if its space knows how."""
    space = plan.space
    if not has_quick_variant(space) or space.key_of(leader) is None:
        return []
    return [_made_quick(plan, space, space.architecture_of(leader))]


def unlike(plan: Plan, variants: Sequence[str], rivals: Sequence[Candidate]) -> list[str]:
    """Leaves out any variant whose model is a rival's, such as one that halves a dropout of 0."""
    known = set(map(plan.task.final_model, rivals))
    new = []
    for variant in variants:
        try:
            model = plan.task.final_model(plan.space.candidate(variant))
        except InputError:  # Its settings make no model together.
            continue
        if model not in known:
            known.add(model)
            new.append(variant)
    return new


def _made_quick(plan: Plan, space: Changes, architecture: str) -> str:
    """Takes each of the space's economies that saves time, until the model is quick enough."""

    def latency_ms(candidate: Candidate) -> float:
        try:
            footprint = plan.task.footprint(candidate)
        except InputError:
            return math.inf
        return footprint.latency_ms if footprint else 0.0

    wanted = _SHARE_OF_LATENCY * latency_ms(Candidate())
    reached = latency_ms(space.candidate(architecture))
    for economy in space.economies:
        if reached <= wanted:
            break
        edited = space.edited(architecture, economy)
        if (latency := latency_ms(space.candidate(edited))) < reached:
            architecture, reached = edited, latency
    return architecture
