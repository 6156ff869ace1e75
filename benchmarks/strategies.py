"""How many children each strategy trains before it finds one of a table's best 1%."""

import dataclasses
import logging
import math
import statistics
import sys
import tempfile
from pathlib import Path

from nmt_nas.api import NMT_NAS
from nmt_nas.cli.app import Command, exit_status, print_json
from nmt_nas.cli.flags import FlagGroups
from nmt_nas.cli.parser import Parser
from nmt_nas.search.config import RunConfig
from nmt_nas.search.strategies.catalog import SearchSettings
from nmt_nas.search.study import Study
from nmt_nas.search.table_task import TableTask
from nmt_nas.search.task import Job, Outcome
from nmt_nas.settings import Config, Values, setting
from nmt_nas.spaces.catalog import SpaceConfig


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Table"""

    data_dir: str = setting("", "A finished study of --strategy=grid. Default: our table.")
    seeds: int = setting(50, "Studies to run with each strategy.", at_least=1)


class _Found(Exception):
    pass


class _Race(TableTask):
    """Ends its study at the first of the best 1%."""

    trained = 0

    def train(self, job: Job) -> Outcome:
        outcome = super().train(job)
        self.trained += 1
        name = self.metric.name
        scores = [known.metrics[name] for known in self.outcomes.values() if known.metrics]
        gains = sorted(map(self.metric.gain, scores), reverse=True)
        good_enough = gains[(len(gains) - 1) // 100]
        if outcome.metrics and self.metric.gain(outcome.metrics[name]) >= good_enough:
            raise _Found
        return outcome


def children_needed(data_dir: str, space: SpaceConfig, search: SearchSettings, seed: int) -> float:
    """Infinite if the strategy settles elsewhere, and runs out of patience."""
    task = _Race.create(data_dir, None, search.reward_metric)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            Study(task, space, search, RunConfig(max_children=10**6), seed).run(Path(scratch))
        except _Found:
            return task.trained
    return math.inf


PARSER = Parser(
    lambda: FlagGroups((Flags, SpaceConfig, NMT_NAS.search_group())), NMT_NAS.all_groups
)


def run(keywords: Values) -> None:
    given = PARSER.read(keywords)
    values = {"program_length": 4, **given.values}
    flags = Flags.from_values(values)
    space = SpaceConfig.from_values(values)
    logging.getLogger("nmt_nas").setLevel(logging.WARNING)
    chosen = given.explicit.get("strategy")
    figures = {}
    for name in ("random", chosen) if chosen else ("random", "evolution", "ppo", "tpe"):
        search = NMT_NAS.search_group().from_values({**values, "strategy": name, "baselines": ""})
        counts = [children_needed(flags.data_dir, space, search, n) for n in range(flags.seeds)]
        median = statistics.median(counts)
        figures[name] = {
            "median_children": median if math.isfinite(median) else None,
            "studies_that_found_none": counts.count(math.inf),
        }
    print_json(figures)


if __name__ == "__main__":
    command = Command("benchmarks.strategies", __doc__, PARSER, run)
    sys.exit(exit_status(lambda: command.main("python -m", sys.argv[1:])))
