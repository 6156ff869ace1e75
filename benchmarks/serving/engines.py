"""`translate`, the SavedModel and CTranslate2, on the same weights and the same text."""

import dataclasses
import functools
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from nmt_nas import api
from nmt_nas.api.serving import load_engine
from nmt_nas.api.translator import Translator
from nmt_nas.exports import Exported
from nmt_nas.serving.servable import Servable
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.evaluation import score_lines
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.devices import in_lanes

Figures = dict[str, Any]
Translate = Callable[[Sequence[str]], list[str]]
EXPORTS: dict[str, dict[str, Any]] = {
    "SavedModel": {},
    "CTranslate2 float32": {"format": "ctranslate2"},
    "CTranslate2 int8": {"format": "ctranslate2", "quantization": "int8"},
}
DECODINGS: dict[str, dict[str, Any]] = {"greedy": {"infer_mode": "greedy"}, "beam 5": {"beam": 5}}
_BATCH = 32
_SINGLE_SENTENCES = 100
_ROUNDS = 3


@dataclasses.dataclass(frozen=True)
class Model:
    path: Path
    data: DataFolder
    work_dir: Path

    def export(self, kind: str, decoding: str) -> Exported:
        folder = self.work_dir / f"{kind} {decoding}".replace(" ", "_")
        if folder.exists():
            return Exported.open(folder)
        flags = {**EXPORTS[kind], **DECODINGS[decoding]}
        return api.export(model_dir=self.path, export_dir=folder, **flags)

    def ways_to_translate(self, decoding: str) -> dict[str, Translate]:
        """Each takes text, sorts it by length, and gives every core its own batches."""
        translator = Translator(self.path, infer_batch_size=_BATCH, **DECODINGS[decoding])
        ways: dict[str, Translate] = {"translate": translator.translate}
        for kind in EXPORTS:
            engine = load_engine(self.export(kind, decoding), DeviceConfig(num_gpus=0))
            ways[kind] = functools.partial(_in_batches, engine)
        return ways

    def sources(self, split: str) -> list[str]:
        return [source for source, _ in self.data.raw_pairs(split)]


def agreement(model: Model) -> Figures:
    references = [reference for _, reference in model.data.raw_pairs("test")]
    text = dataclasses.replace(model.data.config, subword_option="")
    figures: Figures = {}
    for decoding in DECODINGS:
        ways = model.ways_to_translate(decoding)
        outputs = {name: translate(model.sources("test")) for name, translate in ways.items()}
        figures[decoding] = {
            name: {
                "bleu": round(score_lines(lines, references, text)["bleu"], 2),
                "same_lines": statistics.fmean(map(str.__eq__, lines, outputs["translate"])),
            }
            for name, lines in outputs.items()
        }
    return figures


def speeds(model: Model) -> Figures:
    """Gives sentences a second, as medians of rounds in which the engines take turns."""
    sources = model.sources("dev")
    figures: Figures = {}
    for decoding in DECODINGS:
        ways = model.ways_to_translate(decoding)
        singly = [[source] for source in sources[:_SINGLE_SENTENCES]]
        for label, calls in ((f"batch {_BATCH}", [sources]), ("batch 1", singly)):
            for translate in ways.values():
                translate(calls[0][: 2 * _BATCH])
            rounds = [[rate(one, calls) for one in ways.values()] for _ in range(_ROUNDS)]
            medians = (round(statistics.median(rates)) for rates in zip(*rounds, strict=True))
            figures[f"{decoding}, {label}"] = dict(zip(ways, medians, strict=True))
    return figures


def rate(translate: Translate, calls: Sequence[Sequence[str]]) -> float:
    started = time.perf_counter()
    sentences = sum(len(translate(lines)) for lines in calls)
    return sentences / (time.perf_counter() - started)


def _in_batches(engine: Servable, lines: Sequence[str]) -> list[str]:
    order = sorted(range(len(lines)), key=lambda row: -len(lines[row]))
    batches = [order[first : first + _BATCH] for first in range(0, len(order), _BATCH)]
    instances = [[{"text": lines[row]} for row in rows] for rows in batches]
    found = in_lanes(engine.predict, instances, min(engine.lanes, len(batches)))
    texts = (prediction["translation"] for batch in found for prediction in batch)
    return [text for _, text in sorted(zip(order, texts, strict=True))]
