"""`serve` under clients that each send one sentence, wait, and send the next.

The clients run on the server's own cores, so their work counts against it.
"""

import asyncio
import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

import aiohttp
import psutil

from benchmarks.serving.engines import DECODINGS, Figures, Model, rate
from nmt_nas.api.translator import Translator

_CLIENTS = 32
_DECODING = "beam 5"  # A block model's default.
_SECONDS = {"SavedModel": 60, "CTranslate2 int8": 20}
_MEMORY_READINGS = 6


class _Answer(NamedTuple):
    row: int
    text: str | None  # None if the request failed.
    seconds: float


def under_load(model: Model) -> Figures:
    sources = model.sources("dev")
    translator = Translator(model.path, **DECODINGS[_DECODING])
    translator.translate(sources[:_CLIENTS])
    rates = [rate(translator.translate, [sources]) for _ in range(3)]
    figures: Figures = {"translate": round(statistics.median(rates))}
    for kind, seconds in _SECONDS.items():
        folder = model.export(kind, _DECODING).saved_model
        command = [sys.executable, "-m", "nmt_nas", "serve", f"--export_dir={folder}", "--port=0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = server.stdout.readline().strip() if server.stdout else ""
                figures[kind] = asyncio.run(
                    _load(url, psutil.Process(server.pid), sources, seconds)
                )
            finally:
                server.terminate()
    return figures


async def _load(url: str, server: psutil.Process, sources: Sequence[str], seconds: int) -> Figures:
    rows = itertools.cycle(range(len(sources)))
    answers: list[_Answer] = []
    megabytes = []

    async def client(session: aiohttp.ClientSession, until: float) -> None:
        while (sent := time.perf_counter()) < until:
            row = next(rows)
            async with session.post(url, json={"instances": [sources[row]]}) as response:
                answer = await response.json()
            text = answer["predictions"][0]["translation"] if response.ok else None
            answers.append(_Answer(row, text, time.perf_counter() - sent))

    async with aiohttp.ClientSession() as session:
        async with session.post(url, json={"inputs": sources}) as response:
            expected = (await response.json())["outputs"]["translation"]
        started = time.perf_counter()
        clients = asyncio.gather(*(client(session, started + seconds) for _ in range(_CLIENTS)))
        for _ in range(_MEMORY_READINGS):
            await asyncio.sleep(seconds / _MEMORY_READINGS)
            megabytes.append(server.memory_info().rss >> 20)
        await clients
        elapsed = time.perf_counter() - started

    waits = statistics.quantiles([answer.seconds for answer in answers], n=100)
    unexpected = [answer.text for answer in answers if answer.text != expected[answer.row]]
    return {
        "seconds": seconds,
        "requests": len(answers),
        "sentences_a_second": round(len(answers) / elapsed),
        "median_ms": round(1000 * waits[49]),
        "99th_percentile_ms": round(1000 * waits[98]),
        "failed": unexpected.count(None),
        "unlike_one_large_request": len(unexpected),
        "of_another_sentence": sum(text in expected for text in unexpected),
        "megabytes": megabytes,
    }
