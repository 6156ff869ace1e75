"""What `prepare` tells of the folder that it has made."""

import collections
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.lines import read_lines, split_tokens
from nmt_nas.text.vocabulary import UNKNOWN_ID, Vocabulary


def describe_splits(
    folder: DataFolder, splits: Sequence[str], vocabularies: Sequence[Vocabulary]
) -> dict[str, dict[str, Any]]:
    languages = (folder.config.src, folder.config.tgt)
    summary: dict[str, dict[str, Any]] = {}
    for split in splits:
        rates, lengths = zip(*map(_describe_side, folder.files(split), vocabularies), strict=True)
        summary[split] = {
            "unknown_rate": dict(zip(languages, rates, strict=True)),
            "tokens_a_line": dict(zip(languages, lengths, strict=True)),
        }
    held_out = {
        split: list(read_lines(folder.files(split)[0])) for split in splits if split != "train"
    }
    wanted = set().union(*held_out.values())
    seen = wanted.intersection(read_lines(folder.files("train")[0]))
    for split, lines in held_out.items():
        summary[split]["sources_also_in_train"] = sum(line in seen for line in lines)
    return summary


def _describe_side(path: Path, vocabulary: Vocabulary) -> tuple[float, dict[str, float]]:
    unknown, lines_of_length = 0, collections.Counter[int]()
    for tokens in map(split_tokens, read_lines(path)):
        unknown += vocabulary.encode(tokens).count(UNKNOWN_ID)
        lines_of_length[len(tokens)] += 1
    lengths, counts = np.array(sorted(lines_of_length.items())).T
    total, up_to = int(lengths @ counts), np.cumsum(counts)
    return round(unknown / max(total, 1), 4), {
        "mean": round(total / int(up_to[-1]), 1),
        "99th_percentile": int(lengths[np.searchsorted(up_to, 0.99 * up_to[-1])]),
        "most": int(lengths[-1]),
    }
