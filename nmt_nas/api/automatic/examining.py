"""Scores the final model on the test set, once, and times it."""

import dataclasses
import logging
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nmt_nas.api.translator import Translator
from nmt_nas.files import write_lines
from nmt_nas.scores import Sample
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.evaluation import score_lines
from nmt_nas.translation.scoring import sample_rows

_log = logging.getLogger(__name__)
_TIMED_SENTENCES = 11


def examine(model_dir: Path, data: DataFolder, output_file: Path) -> dict[str, Any]:
    """Writes its translations to `output_file`, and gives its figures and samples as JSON."""
    sources, references = map(list, zip(*data.raw_pairs("test"), strict=True))
    translator = Translator(model_dir)
    translator.translate(sources[0])  # The first call traces the model.
    started = time.perf_counter()
    outputs = translator.translate(sources)
    seconds = time.perf_counter() - started
    write_lines(output_file, outputs)

    scores = score_lines(outputs, references, dataclasses.replace(data.config, subword_option=""))
    rows = sample_rows(len(sources))
    return {
        "scores": scores,
        "sentences_a_second": len(sources) / seconds,
        "latency_ms": _latency_ms(model_dir, sources),
        "samples": [Sample(sources[row], references[row], outputs[row]) for row in rows],
    }


def _latency_ms(model_dir: Path, sources: Sequence[str]) -> float:
    """Times sentences of about the median length, greedily and one at a time."""
    _log.info("Timing single sentences, with greedy decoding.")
    first = max(0, (len(sources) - _TIMED_SENTENCES) // 2)
    middling = sorted(sources, key=len)[first : first + _TIMED_SENTENCES]
    translator = Translator(model_dir, infer_mode="greedy")
    translator.translate(middling[0])
    seconds = []
    for source in middling:
        started = time.perf_counter()
        translator.translate(source)
        seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds)
