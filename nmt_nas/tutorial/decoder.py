"""Decodes and scores lines of tokens as the tutorial does, and prints what it prints."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nmt_nas.files import write_lines
from nmt_nas.settings import Values
from nmt_nas.text import metrics, subwords
from nmt_nas.text.lines import split_tokens
from nmt_nas.translation.inference import Inference
from nmt_nas.tutorial.job import Job

_SAMPLE_STRIDE = 2**24  # Keeps the seeds of one line's samples apart from other lines'.


def say(line: str) -> None:
    print(line, flush=True)


def say_hparams(hparams: Values) -> None:
    say("\n".join(f"  {name}={value}" for name, value in sorted(hparams.items())))


def timed(text: str, started: float) -> str:
    return f"{text}, time {int(time.time() - started)}s, {time.ctime()}."


class LineDecoder:
    """Two habits remain so that scores compare: the limit of a batch, and lost BPE endings."""

    def __init__(self, job: Job, inference: Inference) -> None:
        self._job = job
        self._inference = inference
        self._config = inference.config

    def decode_one(self, line: str) -> tuple[str, np.ndarray | None]:
        """The translation and, if the model attends, a grey image [source, target, 1] of where."""
        source = self._inference.encode(split_tokens(line))
        output = self._inference.decode([source], self._limits([source]))[0][0].ids
        if not (source and self._job.settings.has_alignments):
            return self._text(output), None
        weights = self._inference.alignment(source, output).T[..., None]
        return self._text(output), (255 * weights / weights.max()).astype(np.uint8)

    def decode_to_file(
        self, lines: Sequence[str], path: Path, count: int = 1, first_line: int = 0
    ) -> list[str]:
        """Writes up to `count` translations of each line, and returns each line's first."""
        say(f"  decoding to output {path}")
        started = time.time()
        config = self._config
        sources = [self._inference.encode(split_tokens(line)) for line in lines]
        limits = self._limits(sources)
        results = self._inference.decode(sources, limits, first_line, best_only=count == 1)
        if config.infer_mode == "sample":
            for draw in range(1, count):
                more = self._inference.decode(sources, limits, first_line + draw * _SAMPLE_STRIDE)
                results = [found + extra for found, extra in zip(results, more, strict=True)]
        else:
            count = min(count, config.hypotheses)
        write_lines(path, (self._text(one.ids) for found in results for one in found[:count]))
        say(
            timed(
                f"  done, num sentences {len(lines)}, num translations per input {count}", started
            )
        )
        return [self._text(found[0].ids) for found in results]

    def score(self, outputs: Sequence[str], references: Sequence[str]) -> dict[str, float]:
        option = self._job.folder.vocab.subword_option
        return {
            name: metrics.score(name, outputs, references, option)
            for name in self._job.config.metric_names
        }

    def _limits(self, sources: Sequence[Sequence[int]]) -> list[int]:
        size = self._config.infer_batch_size
        limits = []
        for first in range(0, len(sources), size):
            batch = sources[first : first + size]
            limits += [self._config.tgt_max_len_infer or 2 * max(map(len, batch))] * len(batch)
        return limits

    def _text(self, ids: Sequence[int]) -> str:
        tokens = self._inference.target.decode(ids)
        return subwords.join(self._job.folder.vocab.subword_option, tokens, drop_unfinished=True)
