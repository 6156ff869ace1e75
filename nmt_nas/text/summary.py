"""The figures that `prepare` gives of the folder that it has made."""

import collections
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nmt_nas.text.config import SIDES, SOURCE
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.lines import read_lines, split_tokens
from nmt_nas.text.splits import Tallies
from nmt_nas.text.vocabulary import UNKNOWN_ID, Vocabulary


def summarize(
    folder: DataFolder, tallies: Tallies, vocabularies: Sequence[Vocabulary]
) -> dict[str, Any]:
    """Gives the vocabularies' sizes, and each split's pairs, unknown rates and lengths."""
    suffixes = folder.config.suffixes
    summary: dict[str, Any] = {
        "vocab_size": {suffixes[side]: len(vocabularies[side]) for side in SIDES}
    }
    for split, tally in tallies.items():
        rates = {}
        lengths = {}
        for side, suffix in enumerate(suffixes):
            path = folder.files(split)[side]
            rates[suffix], lengths[suffix] = _describe_side(path, vocabularies[side])
        summary[split] = {**tally, "unknown_rate": rates, "tokens_a_line": lengths}

    held_out = {
        split: list(read_lines(folder.files(split)[SOURCE]))
        for split in tallies
        if split != "train"
    }
    wanted = set().union(*held_out.values())
    seen = wanted.intersection(read_lines(folder.files("train")[SOURCE]))
    for split, lines in held_out.items():
        summary[split]["sources_also_in_train"] = sum(line in seen for line in lines)
    return summary


def _describe_side(path: Path, vocabulary: Vocabulary) -> tuple[float, dict[str, float]]:
    """Gives the share of unknown tokens, and figures of the lines' lengths."""
    unknown = 0
    lines_of_length = collections.Counter[int]()
    for tokens in map(split_tokens, read_lines(path)):
        unknown += vocabulary.encode(tokens).count(UNKNOWN_ID)
        lines_of_length[len(tokens)] += 1
    lengths, counts = np.array(sorted(lines_of_length.items())).T
    total = int(lengths @ counts)
    lines_up_to = np.cumsum(counts)
    lines = int(lines_up_to[-1])
    return round(unknown / max(total, 1), 4), {
        "mean": round(total / lines, 1),
        "99th_percentile": int(lengths[np.searchsorted(lines_up_to, 0.99 * lines)]),
        "most": int(lengths[-1]),
    }
