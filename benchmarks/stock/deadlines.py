"""Does `auto` end on time, and is its model as good as `stock` trained for what time is left?"""

import functools
import json
import shutil
from pathlib import Path

from benchmarks.jobs import as_flags, execute
from benchmarks.stock import searches
from benchmarks.stock.trials import NMT_NAS, Lab, Row
from nmt_nas.runtime import describe_machine
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.translation.model_folder import ModelFolder

MINUTES = (5, 20, 60)


def run_auto(lab: Lab, corpus: str) -> None:
    for minutes in MINUTES:
        work = functools.partial(_auto, lab, corpus, minutes)
        row = lab.table("auto").row({"corpus": corpus, "minutes": minutes}, work)
        work = functools.partial(_stock_beside, lab, corpus, row)
        lab.table("stock_beside_auto").row({"corpus": corpus, "minutes": minutes}, work)


def _stock_beside(lab: Lab, corpus: str, auto: Row) -> Row:
    """It gets all that preparing, scoring and exporting have left, with any that went unused."""
    used = float(auto["search_minutes"]) + float(auto["train_minutes"])
    unused = max(0.0, float(auto["minutes"]) - float(auto["seconds"]) / 60)
    flags = {"train_minutes": round(used + unused, 2), "random_seed": 2}
    if auto["machine"] != describe_machine():  # Its clock would buy other steps than auto's did.
        return searches.train_by_formula(lab, corpus, flags)
    by_the_clock = {"preset": "stock", "punctual": True, **flags}
    return lab.train(lab.data_dir(corpus), by_the_clock, scores_test=True)


def _auto(lab: Lab, corpus: str, minutes: float) -> Row:
    """It starts from the raw text that the corpus's data folder keeps."""
    data = DataFolder.open(Path(lab.data_dir(corpus)))
    text = data.config
    folder = lab.model_dir("auto", corpus, minutes)
    shutil.rmtree(folder, ignore_errors=True)
    flags = {f"{split}_prefix": data.path / f"raw.{split}" for split in ("train", "dev", "test")}
    given = {**flags, "src": text.src, "tgt": text.tgt, "max_minutes": minutes, "out_dir": folder}
    finished = execute([*NMT_NAS, "auto", *as_flags(given)])
    record = json.loads((folder / "auto.json").read_text(encoding="utf-8"))
    model = ModelFolder.open(folder / "model").settings
    return {
        "seconds": finished.seconds,
        "search_minutes": record["split"]["search_minutes"],
        "train_minutes": record["train_minutes"],
        "steps": model.training.num_train_steps,
        "parameters": record["examined"]["parameters"],
        "test_bleu": record["examined"]["scores"]["bleu"],
    }
