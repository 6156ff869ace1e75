"""The machine, and settings for a process of ours. A program that imports us keeps its own."""

import functools
import gc
import os
import re
import shutil
import subprocess
from pathlib import Path


def collect_garbage_less_often() -> None:
    """Tracing a graph makes millions of objects, which Python would otherwise keep rescanning."""
    gc.set_threshold(100_000)


def cache_home() -> Path:
    """The folder for what we keep between commands: downloads, and the machine's speed."""
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "nmt-nas"


def count_cores() -> int:
    return len(os.sched_getaffinity(0))


@functools.cache
def processor_fact(name: str) -> str:
    """A field of /proc/cpuinfo, such as "model name" or "flags"."""
    found = re.search(rf"^{name}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else ""


def describe_machine() -> str:
    """Virtual processors of several generations can share a name, so this adds the family."""
    family = processor_fact("cpu family")
    return f"{count_cores()} cores of {processor_fact('model name')}, family {family}"


def processor_has(*features: str) -> bool:
    """Whether it has any of them."""
    return not set(features).isdisjoint(processor_fact("flags").split())


def visible_gpus() -> tuple[str, ...]:
    """Found without TensorFlow, which would take their memory."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = _ask_gpus("uuid") if listed is None else listed.replace(",", " ").split()
    return tuple(name for name in names if name != "-1")


def has_bfloat16() -> bool:
    """Whether every GPU has instructions for it or, with no GPU in sight, the processor."""
    if visible_gpus() and (capabilities := _ask_gpus("compute_cap")):
        return min(map(float, capabilities)) >= 8
    return processor_has("avx512_bf16", "amx_bf16")


def _ask_gpus(field: str) -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"]
    result = subprocess.run(query, capture_output=True, text=True, check=False)
    return [] if result.returncode else result.stdout.split()
