"""Does a child's score predict the full model's? Retrains a random study's working programs."""

import dataclasses
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import stats

from nmt_nas.api import NMT_NAS, comparing
from nmt_nas.cli.app import Command, exit_status, print_json
from nmt_nas.cli.flags import FlagGroups
from nmt_nas.cli.parser import Parser
from nmt_nas.errors import InputError
from nmt_nas.search.config import WorkerConfig
from nmt_nas.search.runs import Run
from nmt_nas.search.store import Store
from nmt_nas.settings import Config, Values, setting

# Programs that attend to nothing scatter around the key-blind one's score.
_CLEARLY_BETTER = 0.9


@dataclasses.dataclass(frozen=True)
class Flags(Config):
    """Study"""

    study_dir: str = setting("", "Of --strategy=random, by perplexity, with tanh as a baseline.")
    programs: int = setting(16, "The first so many that clearly beat tanh.", at_least=4)


def working_programs(runs: Sequence[Run]) -> list[Run]:
    """In the order drawn, so that none is chosen for its score."""
    floors = [run.score for run in runs if run.cache_key == "ignores the keys" and run.score]
    if not floors:
        raise InputError("The study has no score for a program that ignores the keys.")
    children = (run for run in runs if run.is_complete and not run.is_baseline)
    return [run for run in children if (run.score or math.inf) < _CLEARLY_BETTER * floors[0]]


def spearman(first: Sequence[float], second: Sequence[float]) -> dict[str, float]:
    """With a 95% interval by Fisher's transform, and Bonett and Wright's (2000) variance."""
    rho = float(stats.spearmanr(first, second).statistic)
    margin = stats.norm.isf(0.025) * math.sqrt((1 + rho**2 / 2) / (len(first) - 3))
    centre = math.atanh(np.clip(rho, -1 + 1e-12, 1 - 1e-12))
    return {"rho": rho, "low": math.tanh(centre - margin), "high": math.tanh(centre + margin)}


PARSER = Parser(lambda: FlagGroups((Flags,), NMT_NAS.flags()["compare"].all), NMT_NAS.all_groups)


def run(keywords: Values) -> None:
    given = PARSER.read(keywords)
    flags = Flags.from_values(given.values)
    flags.require("study_dir")
    with Store(Path(flags.study_dir)) as store:
        chosen = working_programs(store.runs())[: flags.programs]
    if len(chosen) < flags.programs:
        raise InputError(f"Only {len(chosen)} of the study's programs work. Let it run on.")
    names = ";".join(run.architecture for run in chosen)
    fixed = {"top": 0, "seeds": 2, "baselines": "", "architectures": names}
    wanted = dataclasses.replace(given, explicit={**given.explicit, **fixed})
    comparison, folder = comparing.plan(NMT_NAS, wanted)
    comparison.run(folder, WorkerConfig.from_values(given.values))

    trials = [comparison.trials(folder, entrant) for entrant in comparison.entrants[1:]]
    cheap = [run.score or math.inf for run in chosen]
    figures = {}
    for metric, sign in (("perplexity", 1), ("bleu", -1)):
        full = np.array(
            [[sign * t.dev.get(metric, sign * math.inf) for t in own] for own in trials]
        )
        figures[f"dev_{metric}"] = {
            "child_against_mean": spearman(cheap, full.mean(axis=1).tolist()),
            "seed_against_seed": spearman(*full.T.tolist()),
        }
    print_json(figures)


if __name__ == "__main__":
    command = Command("benchmarks.agreement", __doc__, PARSER, run)
    sys.exit(exit_status(lambda: command.main("python -m", sys.argv[1:])))
