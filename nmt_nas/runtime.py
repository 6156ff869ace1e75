"""Settings for a process of ours. A program that only imports the library keeps its own."""

import gc


def collect_garbage_less_often() -> None:
    """Tracing a graph makes millions of objects, which Python would otherwise keep rescanning."""
    gc.set_threshold(100_000)
