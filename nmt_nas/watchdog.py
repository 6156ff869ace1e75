"""Ends a worker that has stopped making progress, so that its child can be tried again."""

import contextlib
import faulthandler
import os
from collections.abc import Callable, Iterator
from pathlib import Path

# Tracing and compiling show no progress, and for a large model may take longer than many steps.
_SECONDS_TO_COMPILE = 2 * 3600
_watchdogs: list[Callable[[float], None]] = []  # Each restarts a timer, with so many seconds more.


@contextlib.contextmanager
def exit_if_stalled(seconds: float) -> Iterator[None]:
    """Ends this process if the block goes that long without calling `still_working`. 0 is never."""
    if not seconds:
        yield
        return
    with Path(os.devnull).open("w") as nowhere:
        # faulthandler's timer fires even while a stuck op holds the interpreter's lock.
        timer = faulthandler.dump_traceback_later
        _watchdogs.append(lambda more: timer(seconds + more, file=nowhere, exit=True))
        try:
            still_working()
            yield
        finally:
            _watchdogs.pop()
            faulthandler.cancel_dump_traceback_later()


def still_working() -> None:
    for restart in _watchdogs:
        restart(0)


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Gives the block two hours on top of the usual limit."""
    for restart in _watchdogs:
        restart(_SECONDS_TO_COMPILE)
    try:
        yield
    finally:
        still_working()
