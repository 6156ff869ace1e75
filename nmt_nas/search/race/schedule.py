"""How many children run in each round, and for how long. No clock has a say in it."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Self

from nmt_nas.errors import InputError
from nmt_nas.search.config import SearchConfig
from nmt_nas.search.plan import Plan
from nmt_nas.search.race.variants import has_quick_variant, most_late_variants

# A strategy proposes while this many children for each worker are still unheard of.
_LAG_A_WORKER = 2


@dataclasses.dataclass(frozen=True)
class Schedule:
    search: SearchConfig
    children: int  # In the first round.
    workers: int
    baselines: int = 1
    variants: int = 0  # Of the leader, which join the last round.
    quick_variants: int = 0  # Of that round's best, which join the finalists.

    @property
    def lag(self) -> int:
        return _LAG_A_WORKER * self.workers

    def entrants(self, round_index: int) -> int:
        """Gives the children that run in a round, apart from variants."""
        kept = math.ceil(self.children / self.search.race_ratio**round_index)
        return min(self.children, max(kept, self.search.race_finalists))

    def minutes(self, seconds_a_run: Sequence[float], rounds_done: int = 0) -> float:
        """Predicts the rest of the race, from the time of one run in each round."""
        search = self.search
        runs = [self.entrants(index) + self.baselines for index in range(search.race_rounds)]
        runs[-1] += self.variants
        batches = list(zip(runs, seconds_a_run, strict=True))[rounds_done:]
        if rounds_done < search.race_rounds:  # The variants go through the first round too.
            batches.append((self.variants, seconds_a_run[0]))
        batches.append((self.quick_variants, seconds_a_run[0]))
        minutes = sum(self.minutes_of(count, seconds) for count, seconds in batches)
        return minutes + self.finalists_minutes(seconds_a_run)

    def finalists_minutes(self, seconds_a_run: Sequence[float]) -> float:
        """All but the quick variants already have their first seed, from the last round."""
        search = self.search
        finalists = min(search.race_finalists, self.children + self.variants) + self.baselines
        runs = finalists * (search.race_seeds - 1) + self.quick_variants * search.race_seeds
        return self.minutes_of(runs, seconds_a_run[-1])

    def minutes_after_variants(self, seconds_a_run: Sequence[float]) -> float:
        """Predicts what is left once the variants have been through the first round."""
        with_them = self.minutes(seconds_a_run, rounds_done=self.search.race_rounds - 1)
        return with_them - self.minutes_of(self.variants, seconds_a_run[0])

    def minutes_of(self, runs: int, seconds_each: float) -> float:
        return math.ceil(runs / self.workers) * seconds_each / 60

    def smallest(self) -> Self:
        """Gives that in which just the finalists reach the last round."""
        search = self.search
        children = math.floor(search.race_finalists * search.race_ratio ** (search.race_rounds - 1))
        return dataclasses.replace(self, children=min(children, self.children))

    def within(self, minutes: float, seconds_a_run: Sequence[float]) -> Self:
        """Keeps as many of its children as there is time for."""
        if not all(seconds_a_run):
            raise InputError(
                "A race plans its time by a formula, so --max_minutes needs --train_minutes. "
                "Or give --max_children in its place."
            )
        fitting = self.smallest()
        if (needed := fitting.minutes(seconds_a_run)) > minutes:
            raise InputError(
                f"--max_minutes={minutes:g} is too short: the smallest such race takes "
                f"{math.ceil(needed)} minutes here. Lower --train_minutes, or just train."
            )
        while fitting.children < self.children:
            larger = dataclasses.replace(fitting, children=fitting.children + 1)
            if larger.minutes(seconds_a_run) > minutes:
                break
            fitting = larger
        return fitting


def schedule_for(plan: Plan, workers: int) -> Schedule:
    """Gives the largest that --max_children and --max_minutes allow."""
    budget = plan.budget
    largest = Schedule(
        plan.search,
        budget.max_children,
        workers,
        baselines=len(plan.baselines),
        variants=most_late_variants(plan.space),
        quick_variants=int(has_quick_variant(plan.space)),
    )
    if not budget.max_minutes:
        return largest
    return largest.within(budget.max_minutes, plan.seconds_a_run())
