"""Logs and progress bars, on standard error."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator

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


@contextlib.contextmanager
def progress_bar(title: str, total: int, done: int = 0) -> Iterator[Callable[[int, str], None]]:
    """Gives a function of (units done, status). It draws only on a command's terminal."""
    console, is_command = Console(stderr=True), bool(logging.getLogger("nmt_nas").handlers)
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
        yield lambda done, status: bar.update(task, completed=done, description=status)
