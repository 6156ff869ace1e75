"""Puts into words for how long a model trains."""

from nmt_nas.console import counted
from nmt_nas.settings import Values


def describe_budget(settings: Values, steps: int | None = None) -> str:
    """Gives the minutes of `settings` or, without any, `steps` or else its own."""
    if minutes := settings.get("train_minutes"):
        return f"{minutes:g} minutes"
    return counted(settings["num_train_steps"] if steps is None else steps, "step")
