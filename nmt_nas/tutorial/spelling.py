"""Rewrites the original's argparse command lines as absl's."""

import dataclasses
from collections.abc import Sequence

from nmt_nas.errors import InputError
from nmt_nas.tutorial.config import GROUPS

_DEFAULTS = {field.name: field.default for group in GROUPS for field in dataclasses.fields(group)}
# The original lacks these, so they must not make one of its abbreviations ambiguous.
_OURS = {
    "accumulation_steps",
    "adam_beta1",
    "adam_beta2",
    "adam_epsilon",
    "attention_program",
    "average_checkpoints",
    "average_decay",
    "bridge",
    "cell",
    "early_stopping_metric",
    "early_stopping_patience",
    "hold_share",
    "init_from",
    "input_feeding",
    "l2_weight",
    "label_smoothing",
    "muon_momentum",
    "no_repeat_ngram_size",
    "precision",
    "score_deviation_limit",
    "steps_per_checkpoint",
    "vocab_limit",
    "warmup_share",
    "weight_decay",
}


def respell_arguments(arguments: Sequence[str]) -> list[str]:
    """Expands unambiguous prefixes, and joins a boolean to the value that follows it."""
    result = []
    remaining = list(arguments)
    while remaining:
        argument = remaining.pop(0)
        typed, equals, value = argument.removeprefix("--").partition("=")
        name = _expand(typed) if argument.startswith("--") else None
        if name is None:
            result.append(argument)
            continue
        if not equals and remaining and not remaining[0].startswith("--"):
            equals = "="
            value = remaining.pop(0)
        if not isinstance(_DEFAULTS[name], bool):
            if not equals:
                raise InputError(f"--{name} needs a value.")
        elif equals and value.lower() not in ("true", "false"):
            raise InputError(
                f"--{name}={value}: write true or false. The original took this as false."
            )
        result.append(f"--{name}{equals}{value}")
    return result


def _expand(typed: str) -> str | None:
    if typed in _DEFAULTS:
        return typed
    matches = sorted(name for name in _DEFAULTS.keys() - _OURS if name.startswith(typed))
    if len(matches) > 1:
        raise InputError(f"--{typed} could be any of: {', '.join(matches)}.")
    return matches[0] if matches else None
