"""The machine, and settings for a process of ours. A program that imports us keeps its own."""

import functools
import gc
import os
import re
from pathlib import Path

_is_our_process = False


def claim_process() -> None:
    """Says that this process is one of our binaries, and no program that has imported us."""
    global _is_our_process
    _is_our_process = True
    collect_garbage_less_often()


def is_our_process() -> bool:
    return _is_our_process


def collect_garbage_less_often() -> None:
    """Tracing a graph makes millions of objects, which Python would otherwise keep rescanning."""
    gc.set_threshold(100_000)


def cache_home() -> Path:
    """The folder for what we keep between commands: downloads, speeds and vocabularies."""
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
