"""The errors that a command reports as one message, with no traceback."""


class InputError(ValueError):
    """A bad flag, setting or file. Commands exit with status 2."""


class RunError(RuntimeError):
    """A run that started and could not finish. Commands exit with status 1."""


class DivergedError(RunError):
    """Training reached a loss or a gradient that is not a finite number."""
