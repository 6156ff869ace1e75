"""Logs and progress bars, on standard error."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from typing import Protocol

from rich import progress
from rich.console import Console


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        # Looked up each time: a live progress bar replaces the stream, to print above itself.
        print(f"{prefix}{record.getMessage()}", file=sys.stderr, flush=True)


def show_logs() -> None:
    for logger in map(logging.getLogger, ("nmt_nas", "squad", "transga")):
        logger.handlers = [_Handler()]
        logger.setLevel(logging.INFO)
        logger.propagate = False


class ShowProgress(Protocol):
    def __call__(self, done: int, status: str, total: int | None = None) -> None: ...


@contextlib.contextmanager
def progress_bar(title: str, total: int, done: int = 0) -> Iterator[ShowProgress]:
    """Gives a function that moves the bar. It draws only on a command's terminal."""
    console = Console(stderr=True)
    is_command = bool(logging.getLogger("nmt_nas").handlers)
    bar = progress.Progress(
        title,
        progress.BarColumn(bar_width=16),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=console,
        speed_estimate_period=3600,
        refresh_per_second=2,
        redirect_stdout=False,
        transient=True,
        disable=not (is_command and console.is_terminal),
    )
    with bar:
        task = bar.add_task("", total=total, completed=done)

        def show(done: int, status: str, total: int | None = None) -> None:
            bar.update(task, completed=done, description=status, total=total)

        yield show


def counted(number: int, noun: str) -> str:
    """Gives "1 seed" or "5 seeds"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
