"""What the experiments share: their flags, their tables of results, and one timed `train`."""

import csv
import dataclasses
import hashlib
import json
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from benchmarks.jobs import as_flags, execute
from nmt_nas.errors import RunError
from nmt_nas.files import csv_line, write_lines
from nmt_nas.runtime import describe_machine
from nmt_nas.search.standings import Standings
from nmt_nas.search.store import Store
from nmt_nas.settings import Config, Values, setting
from nmt_nas.text.data_folder import DataFolder

NMT_NAS = [sys.executable, "-m", "nmt_nas"]
Row = dict[str, Any]
SHARES_OF_T = {"T/6": 1 / 6, "T/3": 1 / 3, "T/2": 1 / 2, "T": 1.0, "8T": 8.0}


@dataclasses.dataclass(frozen=True)
class Lab(Config):
    """Experiments"""

    experiments: str = setting("", "Which to run, in order, separated by commas.")
    words_dir: str = setting("", "Multi30k's tokenised files, with --min_count=5. It gives T.")
    multi30k_dir: str = setting("", "The same, with --subword_option=spm --vocab_size=auto.")
    tatoeba_dir: str = setting("", "Tatoeba's raw text, prepared in the same way.")
    raw_multi30k_dir: str = setting("", "Multi30k's raw text, likewise.")
    peers: str = setting("", "name=command;... for OpenNMT-tf and JoeyNMT.")
    work_dir: str = setting("runs/stock", "Keeps the models.")
    results_dir: str = setting(
        "benchmarks/results/stock", "Gets the tables, and a copy of each study."
    )

    def table(self, name: str) -> "Table":
        return Table(Path(self.results_dir) / f"{name}.csv")

    def data_dir(self, corpus: str) -> str:
        self.require(f"{corpus}_dir")
        return str(getattr(self, f"{corpus}_dir"))

    def model_dir(self, *names: object) -> Path:
        return Path(self.work_dir).resolve() / hashlib.sha256(repr(names).encode()).hexdigest()[:12]

    def study_dir(self, corpus: str, name: str = "search") -> Path:
        return Path(self.work_dir).resolve() / f"{corpus}_{name}"

    def standings(self, corpus: str, name: str = "search") -> Standings:
        with Store(self.study_dir(corpus, name)) as store:
            return Standings(store)

    def baseline_minutes(self) -> float:
        """Gives T, the time of `train --preset=multi30k`, which is measured once a machine."""

        def measure() -> Row:
            self.require("words_dir")
            return self.train(self.words_dir, {"preset": "multi30k"})

        return (
            float(self.table("baseline").row({"machine": describe_machine()}, measure)["seconds"])
            / 60
        )

    def minutes(self, budget: str) -> float:
        return round(SHARES_OF_T[budget] * self.baseline_minutes(), 2)

    def train_stock(
        self, data_dir: str, budget: str, flags: Values, scores_test: bool = False
    ) -> Row:
        minutes = self.minutes(budget)
        flags = {"preset": "stock", "train_minutes": minutes, **flags}
        return {"minutes": minutes, **self.train(data_dir, flags, scores_test)}

    def train(
        self, data_dir: str, flags: Values, scores_test: bool = False, is_timed: bool = True
    ) -> Row:
        """Runs `nmt-nas train`. A timed run starts afresh, and any other resumes."""
        folder = self.model_dir(data_dir, flags)
        if is_timed:
            shutil.rmtree(folder, ignore_errors=True)
        places = [f"--data_dir={data_dir}", f"--out_dir={folder}"]
        try:
            finished = execute([*NMT_NAS, "train", *places, *as_flags(flags)])
        except RunError as error:
            if "diverged" not in str(error):
                raise
            return {"diverged": True}
        cost = {"seconds": finished.seconds, "peak_megabytes": finished.peak_megabytes}
        row = (cost if is_timed else {}) | _printed_json(finished.output)
        if scores_test:
            source, _ = DataFolder.open(Path(data_dir)).raw_files("test")
            scores = evaluate(data_dir, "test", f"--model_dir={folder}", f"--input_file={source}")
            row |= {f"test_{name}": score for name, score in scores.items()}
        return row


class Table:
    """A CSV file that gains a row as each run ends, so that an experiment can stop and go on."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.rows: list[Row] = []
        if path.exists():
            with path.open(newline="", encoding="utf-8") as file:
                self.rows = list(csv.DictReader(file))

    def row(self, key: Mapping[str, object], measure: Callable[[], Row]) -> Row:
        """Gives the row that has the columns of `key`, and first measures it if there is none."""
        spelt = {name: str(value) for name, value in key.items()}
        for row in self.rows:
            if spelt.items() <= row.items():
                return row
        print(self._path.stem, *spelt.values(), file=sys.stderr, flush=True)
        measured = {name: _rounded(value) for name, value in measure().items()}
        self.rows.append({**spelt, **measured, "machine": describe_machine()})
        columns = list(dict.fromkeys(name for row in self.rows for name in row))
        cells = [[_cell(row.get(name, "")) for name in columns] for row in self.rows]
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_lines(self._path, [csv_line(columns), *map(csv_line, cells)])
        return self.rows[-1]


def evaluate(data_dir: str, split: str, *flags: str) -> Row:
    """Scores translations of a split against its references, as the user wrote them."""
    folder = DataFolder.open(Path(data_dir))
    _, reference = folder.raw_files(split)
    command = [*NMT_NAS, "evaluate", f"--reference_file={reference}", *flags]
    printed = _printed_json(execute([*command, f"--tokenized={folder.config.tokenized}"]).output)
    return {name: printed[name] for name in ("tokenized_bleu", "bleu", "chrf")}


def _printed_json(output: str) -> Row:
    """A command's result comes after its logs."""
    printed: Row = json.JSONDecoder().raw_decode(output, ("\n" + output).rindex("\n{\n"))[0]
    return printed


def _rounded(value: object) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def _cell(text: str) -> str | float:
    """As text, a negative number would be quoted, like a spreadsheet's formula."""
    return float(text) if re.fullmatch(r"-[\d.]+(e[-+]\d+)?", text) else text
