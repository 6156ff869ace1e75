"""Draws test BLEU against minutes, for `stock` and the peers."""

import collections
import statistics
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.stock.trials import SHARES_OF_T, Lab, Row
from nmt_nas.errors import InputError

_IMAGE = Path("docs/bleu_against_minutes.svg")
# Each corpus's title, and the column that is its score.
_CORPORA = {
    "multi30k": ("Multi30k: tokenised BLEU", "test_tokenized_bleu"),
    "tatoeba": ("Tatoeba: sacreBLEU", "test_bleu"),
}
_NAMES = {"": "nmt-nas stock", "joeynmt": "JoeyNMT", "opennmt-tf": "OpenNMT-tf"}


def draw(lab: Lab) -> None:
    ours = [row for row in lab.table("stock").rows if row["precision"] == "float32"]
    rows = ours + lab.table("peers").rows
    corpora = [name for name in _CORPORA if any(row["corpus"] == name for row in rows)]
    if not corpora:
        raise InputError(f"{lab.results_dir} has no test scores yet.")
    # Rows may come from several machines. Each is drawn at its share of one machine's T.
    baseline = lab.table("baseline").rows[0]

    figure = Figure(figsize=(4.5 * len(corpora), 3.2), layout="constrained")
    for axes, corpus in zip(
        figure.subplots(1, len(corpora), squeeze=False)[0], corpora, strict=True
    ):
        title, column = _CORPORA[corpus]
        lines = _lines([row for row in rows if row["corpus"] == corpus], column)
        for label, scores in lines.items():
            minutes = [share * float(baseline["seconds"]) / 60 for share in scores]
            axes.plot(minutes, list(scores.values()), marker="o", label=label)
        axes.set(title=title, xlabel=f"Minutes on {baseline['machine']}")
        axes.set_xlim(left=0)
        axes.grid(alpha=0.3)
        axes.legend(loc="center left", fontsize="small")
    figure.savefig(_IMAGE, metadata={"Date": None})


def _lines(rows: list[Row], column: str) -> dict[str, dict[float, float]]:
    """Gives each contender's mean score, by its share of T."""
    found: dict[str, dict[float, list[float]]] = collections.defaultdict(dict)
    for row in rows:
        scores = found[_NAMES[row.get("peer", "")]]
        scores.setdefault(SHARES_OF_T[row["budget"]], []).append(float(row[column]))
    return {
        label: {share: statistics.fmean(scores[share]) for share in sorted(scores)}
        for label, scores in found.items()
    }
