"""The leader's variants, which join a race's last round: what its first rounds cannot find."""

import math
from collections.abc import Sequence

import numpy as np

from nmt_nas.errors import InputError
from nmt_nas.search.plan import Plan
from nmt_nas.spaces.candidate import Candidate
from nmt_nas.spaces.changes import Changes
from nmt_nas.spaces.space import Space

# A reward knows nothing of speed, so a strategy leaves the quick children behind. The quick variant
# has the leader's gains, and decodes in this share of the unchanged model's time.
_SHARE_OF_LATENCY = 0.5


def most_variants(space: Space) -> int:
    any_member = space.sample(np.random.default_rng(0))
    has_quick_one = isinstance(space, Changes) and bool(space.economies)
    return len(space.late_variants(any_member)) + has_quick_one


def variants_of(plan: Plan, leader: Candidate, rivals: Sequence[Candidate]) -> list[str]:
    """Leaves out any whose model is a rival's, such as one that halves a dropout of 0."""
    space = plan.space
    if space.key_of(leader) is None:
        return []
    architecture = space.architecture_of(leader)
    variants = space.late_variants(architecture)
    if isinstance(space, Changes) and space.economies:
        variants.append(_made_quick(plan, space, architecture))

    known = set(map(plan.task.final_model, rivals))
    new = []
    for variant in variants:
        try:
            model = plan.task.final_model(space.candidate(variant))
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
