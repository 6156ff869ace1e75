"""Does `auto` end on time, and is its model as good as `stock` trained for what time is left?"""

import functools
import json
import shutil
from pathlib import Path

from benchmarks.jobs import as_flags, execute
from benchmarks.stock.trials import NMT_NAS, Lab, Row
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.translation.model_folder import ModelFolder

MINUTES = (5, 20, 60)


def run_auto(lab: Lab, corpus: str) -> None:
    for minutes in MINUTES:
        work = functools.partial(_auto, lab, corpus, minutes)
        row = lab.table("auto").row({"corpus": corpus, "minutes": minutes}, work)
        # Stock gets all that preparing, scoring and exporting have left, with any that went unused.
        used = float(row["search_minutes"]) + float(row["train_minutes"])
        unused = max(0.0, minutes - float(row["seconds"]) / 60)
        left = round(used + unused, 2)
        flags = {"preset": "stock", "train_minutes": left, "punctual": True, "random_seed": 2}
        work = functools.partial(lab.train, lab.data_dir(corpus), flags, scores_test=True)
        lab.table("stock_beside_auto").row({"corpus": corpus, "minutes": minutes}, work)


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
