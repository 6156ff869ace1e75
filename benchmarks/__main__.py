"""Times nmt-nas beside its peers. docs/speed.md has the method and the whole command."""

import json
import logging
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks import against_peers, scaling, searching
from benchmarks.jobs import Bench, Figures, measure
from nmt_nas.cli.app import Command, exit_status, print_json
from nmt_nas.cli.flags import FlagGroups
from nmt_nas.cli.parser import Parser
from nmt_nas.errors import InputError
from nmt_nas.files import write_lines
from nmt_nas.runtime import describe_machine
from nmt_nas.settings import Values

_PROGRAMS = [sys.executable, "-m", "benchmarks.programs"]
# Each part, and the folder that it needs. Only the last imports TensorFlow into this process,
# whose children would inherit its settings and its peak memory.
PARTS: dict[str, tuple[Callable[[Bench], Figures], str]] = {
    "training": (lambda bench: against_peers.training(bench, "multi30k"), "data_dir"),
    "training_iwslt15": (lambda bench: against_peers.training(bench, "iwslt15"), "iwslt_dir"),
    "cells": (against_peers.cells, "data_dir"),
    "greedy": (lambda bench: against_peers.decoding(bench, "multi30k", 0), "data_dir"),
    "beam_10": (lambda bench: against_peers.decoding(bench, "multi30k", 10), "data_dir"),
    "programs": (lambda bench: measure([*_PROGRAMS, "translation", bench.data_dir]), "data_dir"),
    "reading": (lambda bench: measure([*_PROGRAMS, "reading", bench.squad_dir]), "squad_dir"),
    "transformer_training": (lambda b: against_peers.training(b, "transformer"), "data_dir"),
    "transformer_beam_5": (lambda b: against_peers.decoding(b, "transformer", 5), "data_dir"),
    "stock_training": (lambda bench: against_peers.training(bench, "stock"), "subwords_dir"),
    "genomes": (lambda bench: measure([*_PROGRAMS, "genomes", bench.data_dir]), "data_dir"),
    "children": (searching.children, "data_dir"),
    "scaling": (scaling.scaling, "data_dir"),
    "worker_memory": (searching.worker_memory, "data_dir"),
    "driver": (searching.driver, "work_dir"),
}


PARSER = Parser(lambda: FlagGroups((Bench,)))


def run(keywords: Values) -> None:
    bench = Bench.from_values(PARSER.read(keywords).values)
    bench.require("data_dir")
    named = {name.strip() for name in bench.parts.split(",")} - {""}
    if unknown := named - PARTS.keys():
        raise InputError(f"There is no part {unknown.pop()!r}. Parts: {', '.join(PARTS)}.")
    bench.require(*(PARTS[name][1] for name in named))
    logging.getLogger("nmt_nas").setLevel(logging.WARNING)
    Path(bench.work_dir).mkdir(parents=True, exist_ok=True)
    path = Path(bench.results_file)
    measured = {}
    for name, (part, folder) in PARTS.items():
        if name in (named or PARTS) and getattr(bench, folder):
            print(name, file=sys.stderr, flush=True)
            text = json.dumps({"machine": describe_machine(), **part(bench)})
            measured[name] = json.loads(text, parse_float=lambda x: float(f"{float(x):.4g}"))
            saved = json.loads(path.read_text()) if path.exists() else {}
            write_lines(path, [json.dumps({**saved, name: measured[name]}, indent=1)])
    print_json(measured)


if __name__ == "__main__":
    command = Command("benchmarks", f"Parts: {', '.join(PARTS)}.", PARSER, run)
    sys.exit(exit_status(lambda: command.main("python -m", sys.argv[1:])))
