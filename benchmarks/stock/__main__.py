"""Runs the block model's experiments. docs/results.md has the method and the whole command."""

import functools
import logging
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.stock import (
    budgets,
    deadlines,
    formula,
    ingredients,
    kept_studies,
    latency,
    peers,
    plot,
    searches,
    size_bonus,
    steadiness,
    strategies,
    verdicts,
)
from benchmarks.stock.trials import Lab
from nmt_nas.cli.app import Command, exit_status
from nmt_nas.cli.flags import FlagGroups
from nmt_nas.cli.parser import Parser
from nmt_nas.errors import InputError
from nmt_nas.settings import Values

# Step times and latencies are taken in forks, so nothing here may start TensorFlow.
EXPERIMENTS: dict[str, Callable[[Lab], object]] = {
    "baseline": Lab.baseline_minutes,
    "step_times": formula.step_times,
    "latencies": latency.decoding_times,
    "engine_latencies": functools.partial(latency.decoding_times, engine="ctranslate2"),
    "ingredients": ingredients.leave_each_out,
    "doubtful": ingredients.leave_doubtful_out,
    "steadiness": steadiness.train_random_models,
    "short": functools.partial(budgets.train, corpus="multi30k", budgets=("T/3", "T")),
    "long": functools.partial(budgets.train, corpus="multi30k", budgets=("8T",)),
    "bfloat16": functools.partial(
        budgets.train, corpus="multi30k", budgets=("T/3", "T"), precision="bfloat16"
    ),
    "tatoeba": functools.partial(budgets.train, corpus="tatoeba", budgets=("T/3", "T")),
    "plan_versions": budgets.compare_plan_versions,
    "peers": functools.partial(peers.race, corpus="multi30k"),
    "peers_tatoeba": functools.partial(peers.race, corpus="tatoeba"),
    "peer_decoding": peers.greedy_speed,
    "plot": plot.draw,
    "strategies": functools.partial(strategies.compare_strategies, corpus="tatoeba"),
    "search_multi30k": functools.partial(verdicts.against_stock, corpus="raw_multi30k"),
    "search_tatoeba": functools.partial(verdicts.against_stock, corpus="tatoeba"),
    "tutorial_multi30k": functools.partial(verdicts.against_the_tutorial, corpus="raw_multi30k"),
    "tutorial_tatoeba": functools.partial(verdicts.against_the_tutorial, corpus="tatoeba"),
    "quick_multi30k": functools.partial(verdicts.quick_against_stock, corpus="raw_multi30k"),
    "quick_tatoeba": functools.partial(verdicts.quick_against_stock, corpus="tatoeba"),
    "random": functools.partial(verdicts.against_random, corpus="tatoeba"),
    "random_quick": functools.partial(
        verdicts.quick_against_stock, corpus="tatoeba", study="random", row="random_quick"
    ),
    "random_multi30k": functools.partial(verdicts.against_random, corpus="raw_multi30k"),
    "front_multi30k": functools.partial(latency.front_times, corpus="raw_multi30k"),
    "front_tatoeba": functools.partial(latency.front_times, corpus="tatoeba"),
    "as_long_multi30k": functools.partial(searches.train_as_long, corpus="raw_multi30k"),
    "as_long_tatoeba": functools.partial(searches.train_as_long, corpus="tatoeba"),
    "rounds": functools.partial(
        searches.first_round_against_last, corpus="tatoeba", study="random"
    ),
    "rounds_multi30k": functools.partial(
        searches.first_round_against_last, corpus="raw_multi30k", study="search"
    ),
    "size_bonus": functools.partial(
        size_bonus.replay, corpus="tatoeba", study_names=("search", "random")
    ),
    "size_bonus_multi30k": functools.partial(
        size_bonus.replay, corpus="raw_multi30k", study_names=("search",)
    ),
    "auto": functools.partial(deadlines.run_auto, corpus="raw_multi30k"),
}
PARSER = Parser(lambda: FlagGroups((Lab,)))


def run(keywords: Values) -> None:
    lab = Lab.from_values(PARSER.read(keywords).values)
    lab.require("experiments", "multi30k_dir")
    names = [name.strip() for name in lab.experiments.split(",")]
    if unknown := set(names) - EXPERIMENTS.keys():
        raise InputError(f"There is no {unknown.pop()!r}. Experiments: {', '.join(EXPERIMENTS)}.")
    logging.getLogger("nmt_nas").setLevel(logging.WARNING)
    with kept_studies.keeping(Path(lab.work_dir), Path(lab.results_dir)):
        for name in names:
            EXPERIMENTS[name](lab)


if __name__ == "__main__":
    command = Command("benchmarks.stock", f"Experiments: {', '.join(EXPERIMENTS)}.", PARSER, run)
    sys.exit(exit_status(lambda: command.main("python -m", sys.argv[1:])))
