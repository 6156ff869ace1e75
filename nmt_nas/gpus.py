"""The GPUs that this process could use. It never starts CUDA here, which would take memory."""

import functools
import itertools
import json
import logging
import os
import shutil
import subprocess
import sys
from typing import NamedTuple

from nmt_nas.runtime import processor_has

_log = logging.getLogger(__name__)
VISIBLE = "CUDA_VISIBLE_DEVICES"
CURE = "Install CUDA's libraries with the extra `gpu`, as in: uv pip install 'nmt-nas[gpu]'"
_FIRST_WITH_BFLOAT16 = 8  # As a compute capability.
_ASK_TENSORFLOW = """
import json, nmt_nas, tensorflow as tf
details = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
print(json.dumps([one.get("compute_capability", [0])[0] for one in details]))
"""


class Gpu(NamedTuple):
    name: str  # As CUDA_VISIBLE_DEVICES takes it.
    capability: int  # The major number.


def visible_cards() -> list[str]:
    """Names the cards that the driver has and CUDA_VISIBLE_DEVICES leaves, as CUDA reads that.

    An entry is an index, the start of one card's UUID, or a MIG instance. The list ends before the
    first that is none of those, and a card that is named twice makes it void.
    """
    uuids = _ask_driver()
    listed = os.environ.get(VISIBLE)
    if listed is None or not uuids:
        return uuids
    entries = [entry.strip() for entry in listed.split(",")]
    cards = list(itertools.takewhile(bool, (_card_of(entry, uuids) for entry in entries)))
    # CUDA may number cards in another order than nvidia-smi does, so an index stays an index.
    return entries[: len(cards)] if len(set(cards)) == len(cards) else []


def usable_gpus(most: int = -1) -> list[Gpu]:
    """Gives the first `most` that TensorFlow can use, or all. Warns if it can use no card."""
    cards = visible_cards() if most else []
    usable = list(map(Gpu, cards, _ask_tensorflow(tuple(cards)))) if cards else []
    return usable if most < 0 else usable[:most]


def has_bfloat16(num_gpus: int = -1) -> bool:
    """Tells whether each GPU to be used has instructions for it or, with none, the processor."""
    if gpus := usable_gpus(num_gpus):
        return min(gpu.capability for gpu in gpus) >= _FIRST_WITH_BFLOAT16
    return processor_has("avx512_bf16", "amx_bf16")


@functools.cache
def warn_of_unused_card() -> None:
    _log.warning("This machine has a GPU that TensorFlow cannot use, so it uses the CPU. %s", CURE)


def _card_of(entry: str, uuids: list[str]) -> str:
    if entry.isdecimal():
        return uuids[int(entry)] if int(entry) < len(uuids) else ""
    if entry.startswith("MIG-"):
        return entry
    matching = [uuid for uuid in uuids if entry.startswith("GPU-") and uuid.startswith(entry)]
    return matching[0] if len(matching) == 1 else ""


def _ask_driver() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    result = subprocess.run(query, capture_output=True, text=True, check=False)
    return [] if result.returncode else result.stdout.split()


@functools.cache
def _ask_tensorflow(cards: tuple[str, ...]) -> list[int]:
    """Gives each card's capability, or nothing if TensorFlow lacks its libraries."""
    result = subprocess.run(
        [sys.executable, "-c", _ASK_TENSORFLOW],
        env={**os.environ, VISIBLE: ",".join(cards)},
        capture_output=True,
        text=True,
        check=False,
    )
    capabilities: list[int] = [] if result.returncode else json.loads(result.stdout)
    if not capabilities:
        warn_of_unused_card()
    return capabilities
