"""OpenNMT-tf and JoeyNMT, given the time that `stock` has, and the best of three Transformers."""

import functools
import json
import time
from pathlib import Path

from benchmarks.jobs import OURS, Bench, measure
from benchmarks.stock.trials import Lab, Row, evaluate
from nmt_nas.files import write_lines
from nmt_nas.settings import Values
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.lines import read_lines, split_tokens

# They get what both can do of our recipe: our subwords, norms before, one embedding, AdamW, and a
# rate that ends at zero. Their clock stops before they score the dev set, and ours does not.
SHARED = {
    "heads": 4,
    "pre_norm": True,
    "share_vocab": True,
    "optimizer": "adam",
    "weight_decay": 0.1,
    "label_smoothing": 0.1,
    "src_max_len": 256,
    "beam_width": 5,
    "length_penalty_weight": 1.0,
    "infer_batch_size": 32,
}
_SHAPE = ("encoder_layers", "decoder_layers", "num_units", "inner_width")
_COLUMNS = (*_SHAPE, "dropout", "learning_rate", "batch_tokens")
CONFIGURATIONS = {
    "small": dict(zip(_COLUMNS, (2, 1, 128, 384, 0.0, 0.004, 1024), strict=True)),
    "deep": dict(zip(_COLUMNS, (3, 2, 128, 384, 0.1, 0.004, 2048), strict=True)),
    "plain_deep": dict(zip(_COLUMNS, (3, 2, 128, 384, 0.0, 0.004, 1024), strict=True)),
    "plain_wide": dict(zip(_COLUMNS, (2, 1, 192, 512, 0.0, 0.003, 1024), strict=True)),
}
# Dropout and larger batches need many passes, which no peer makes over Tatoeba.
TRIED = {
    "multi30k": ("small", "deep", "plain_deep"),
    "tatoeba": ("small", "plain_deep", "plain_wide"),
}


def race(lab: Lab, corpus: str) -> None:
    """Chooses each peer's configuration on dev data at T. The best is scored at T / 3 too."""
    lab.require("peers")
    data_dir = lab.data_dir(corpus)
    bench = Bench(data_dir=data_dir, peers=lab.peers, work_dir=f"{lab.work_dir}/{corpus}")
    for peer in sorted(bench.commands.keys() - {OURS}):
        dev_scores = {}
        for name in TRIED[corpus]:
            key = {"corpus": corpus, "peer": peer, "configuration": name, "budget": "T"}
            work = functools.partial(_scored, bench, peer, name, lab.minutes("T"), "dev")
            dev_scores[name] = float(lab.table("peers_on_dev").row(key, work)["dev_bleu"])
        best = max(dev_scores, key=dev_scores.__getitem__)
        for budget in ("T", "T/3"):
            key = {"corpus": corpus, "peer": peer, "configuration": best, "budget": budget}
            work = functools.partial(_scored, bench, peer, best, lab.minutes(budget), "test")
            lab.table("peers").row(key, work)


def greedy_speed(lab: Lab) -> None:
    """Times OpenNMT-tf's own decoding, with a trained model of the size that we serve."""
    lab.require("peers")
    bench = Bench(data_dir=lab.multi30k_dir, peers=lab.peers, work_dir=f"{lab.work_dir}/multi30k")
    minutes = lab.minutes("T")
    source = str(DataFolder.open(Path(lab.multi30k_dir)).files("dev")[0])
    settings = {**SHARED, **CONFIGURATIONS["deep"], "beam_width": 1}
    files = {"warm_up_file": source, "input_file": source}

    def work() -> Row:
        _train(bench, "opennmt-tf", "deep", minutes)
        return measure(bench.job("opennmt-tf", f"deep_{minutes:.3g}", "decode", settings, **files))

    lab.table("peer_decoding").row({"peer": "opennmt-tf", "configuration": "deep"}, work)


def _job(bench: Bench, peer: str, name: str, minutes: float, work: str, **fields: object) -> Row:
    settings: Values = {**SHARED, **CONFIGURATIONS[name]}
    return measure(bench.job(peer, f"{name}_{minutes:.3g}", work, settings, **fields))


def _train(bench: Bench, peer: str, name: str, minutes: float) -> Row:
    """Trains unless it has, since scoring can take long and be cut off."""
    record = bench.model_dir(peer, f"{name}_{minutes:.3g}") / "trained.json"
    if not record.exists():
        found = _job(bench, peer, name, minutes, "race", started=time.time(), seconds=60 * minutes)
        write_lines(record, [json.dumps(found)])
    return {"minutes": minutes, **json.loads(record.read_text())}


def _scored(bench: Bench, peer: str, name: str, minutes: float, split: str) -> Row:
    trained = _train(bench, peer, name, minutes)
    folder = DataFolder.open(Path(bench.data_dir))
    place = bench.model_dir(peer, f"{name}_{minutes:.3g}")
    source = place / f"{split}.in"
    output = place / f"{split}.out"
    # A peer decodes a batch until its last hypothesis ends, so like lengths go together.
    lines = list(read_lines(folder.files(split)[0]))
    order = sorted(range(len(lines)), key=lambda row: lines[row].count(" "))
    write_lines(source, [lines[row] for row in order])
    files = {"warm_up_file": str(source), "input_file": str(source), "output_file": str(output)}
    _job(bench, peer, name, minutes, "translate", **files)

    tokenizer = folder.tokenizer()
    in_order = sorted(zip(order, read_lines(output), strict=True))
    write_lines(output, [tokenizer.decode(split_tokens(line)) for _, line in in_order])
    scores = evaluate(bench.data_dir, split, f"--predictions_file={output}")
    return trained | {f"{split}_{metric}": score for metric, score in scores.items()}
