"""Runs the block model's experiments. docs/results.md has the method and the whole command."""

import functools
import logging
import sys
from collections.abc import Callable

from benchmarks.stock import budgets, formula, ingredients, latency, peers, plot, steadiness
from benchmarks.stock.trials import Lab
from nmt_nas.cli.app import Command, exit_status
from nmt_nas.cli.flags import FlagGroups
from nmt_nas.cli.parser import Parser
from nmt_nas.errors import InputError
from nmt_nas.settings import Values

# `step_times` and `latencies` work in forks, so nothing here may start TensorFlow in this process.
EXPERIMENTS: dict[str, Callable[[Lab], object]] = {
    "baseline": Lab.baseline_minutes,
    "step_times": formula.step_times,
    "latencies": latency.decoding_times,
    "ingredients": ingredients.leave_each_out,
    "steadiness": steadiness.train_random_models,
    "short": functools.partial(budgets.train, corpus="multi30k", budgets=("T/3", "T")),
    "long": functools.partial(budgets.train, corpus="multi30k", budgets=("8T",)),
    "bfloat16": functools.partial(
        budgets.train, corpus="multi30k", budgets=("T/3", "T"), precision="bfloat16"
    ),
    "tatoeba": functools.partial(budgets.train, corpus="tatoeba", budgets=("T/3", "T")),
    "peers": functools.partial(peers.race, corpus="multi30k"),
    "peers_tatoeba": functools.partial(peers.race, corpus="tatoeba"),
    "plot": plot.draw,
}
PARSER = Parser(lambda: FlagGroups((Lab,)))


def run(keywords: Values) -> None:
    lab = Lab.from_values(PARSER.read(keywords).values)
    lab.require("experiments", "multi30k_dir")
    names = [name.strip() for name in lab.experiments.split(",")]
    if unknown := set(names) - EXPERIMENTS.keys():
        raise InputError(f"There is no {unknown.pop()!r}. Experiments: {', '.join(EXPERIMENTS)}.")
    logging.getLogger("nmt_nas").setLevel(logging.WARNING)
    for name in names:
        EXPERIMENTS[name](lab)


if __name__ == "__main__":
    command = Command("benchmarks.stock", f"Experiments: {', '.join(EXPERIMENTS)}.", PARSER, run)
    sys.exit(exit_status(lambda: command.main("python -m", sys.argv[1:])))
