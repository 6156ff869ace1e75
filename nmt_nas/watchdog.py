"""Ends a worker that has stopped making progress, so that its child can be tried again."""

import contextlib
import faulthandler
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

_watchdogs: list[Callable[[], None]] = []


@contextlib.contextmanager
def exit_if_stalled(seconds: float) -> Iterator[None]:
    """Ends this process if the block goes that long without calling `still_working`. 0 is never."""
    if not seconds:
        yield
        return
    with Path(os.devnull).open("w") as nowhere:
        # faulthandler's timer fires even while a stuck op holds the interpreter's lock.
        timer = faulthandler.dump_traceback_later
        _watchdogs.append(functools.partial(timer, seconds, file=nowhere, exit=True))
        try:
            still_working()
            yield
        finally:
            _watchdogs.pop()
            faulthandler.cancel_dump_traceback_later()


def still_working() -> None:
    for restart in _watchdogs:
        restart()
