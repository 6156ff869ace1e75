"""What `nmt-nas describe` says of a translation model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, cast

from nmt_nas.api import planning
from nmt_nas.api.nmt_nas_binary import NMT_NAS, DescribeFlags
from nmt_nas.cli.parser import Given
from nmt_nas.errors import InputError
from nmt_nas.spaces.space import Space
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.translation.settings import TranslationSettings
from nmt_nas.translation.sides import read_sides


class Description(NamedTuple):
    forms: dict[Space, str]  # The canonical form of each architecture string that the model has.
    facts: dict[str, Any]  # What the command prints.


def describe(given: Given) -> Description:
    if not given.values:
        raise InputError("Give --blocks, --cell, --attention_program or --preset.")
    flags = DescribeFlags.from_values(given.values)
    planned = planning.plan(NMT_NAS, given.layers, flags.data_dir)
    settings = cast(TranslationSettings, planned.settings)
    NMT_NAS.refuse_foreign(given, settings)
    planning.refuse_idle_limits(given, planned)
    planning.announce(planned.planner)

    forms = _canonical_forms(settings)
    if given.values.get("image_file") and len(forms) != 1:
        raise InputError(
            "--image_file draws one architecture: --blocks, a --cell or an --attention_program."
        )

    from nmt_nas.models.parameters import count_model_parameters  # It loads TensorFlow.

    model = settings.model
    source_size, target_size = _vocab_sizes(settings, flags)
    facts: dict[str, Any] = {
        "architecture": " ".join(forms.values())
        or f"unit_type={model.unit_type} attention={model.attention}",
        "formula": "; ".join(space.formula(form) for space, form in forms.items()) or None,
        "parameters": count_model_parameters(model, source_size, target_size),
        "num_units": model.num_units,
        "vocab_size": target_size,
    }
    if lines := keras_lines({space.flag: form for space, form in forms.items()}, model.num_units):
        facts["keras"] = lines
    if planned.planner:
        facts["num_train_steps"] = settings.training.num_train_steps
        facts["step_seconds"] = planned.planner.estimator.estimate(settings).step_seconds
    return Description(forms, facts)


def keras_lines(forms: Mapping[str, str], units: int) -> list[str]:
    """Gives the Python that makes a cell or a program, by their flags, in a user's own model."""
    calls = {}
    if cell := forms.get("cell"):
        calls["cell"] = f"TreeCell({units}, {cell!r})"
    if program := forms.get("attention_program"):
        calls["mechanism"] = f"StackAttentionMechanism({units}, {program!r})"
        calls["attention"] = f"StackMultiHeadAttention(4, {max(1, units // 4)}, {program!r})"
    classes = sorted(call.partition("(")[0] for call in calls.values())
    lines = [f"{name} = {call}" for name, call in calls.items()]
    return [f"from nmt_nas.keras import {', '.join(classes)}", *lines] if calls else []


def _canonical_forms(settings: TranslationSettings) -> dict[Space, str]:
    values = settings.values()
    spaces = sorted(NMT_NAS.notations, key=lambda space: space.flag != "cell")  # The cell first.
    return {
        space: space.canonical(values[space.flag]) for space in spaces if values.get(space.flag)
    }


def _vocab_sizes(settings: TranslationSettings, flags: DescribeFlags) -> tuple[int, int]:
    if flags.data_dir:
        folder = DataFolder.open(Path(flags.data_dir).expanduser())
        source, target = read_sides(folder, settings.vocabulary_plan)
        return len(source.vocabulary), len(target.vocabulary)
    size = min(flags.vocab_size, settings.vocabulary_plan.limit or flags.vocab_size)
    return size, size
