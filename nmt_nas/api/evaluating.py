"""`evaluate`: lines up translations with their references, and scores them."""

import dataclasses
import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from nmt_nas.api.flags import EvaluateFlags, InputFlags
from nmt_nas.api.results import Evaluation
from nmt_nas.errors import InputError
from nmt_nas.settings import Values
from nmt_nas.text import evaluation
from nmt_nas.text.config import TextConfig
from nmt_nas.text.lines import (
    BYTE_ORDER_MARK,
    is_blank,
    line_groups,
    pair_lines,
    read_line_groups,
    read_lines,
)

if TYPE_CHECKING:
    from nmt_nas.api.translator import Translator


def input_groups(input_file: str) -> Iterator[list[str]]:
    """Gives the lines of a file, or of standard input, as they arrive."""
    if input_file:
        return read_line_groups(Path(input_file).expanduser())
    return line_groups(cast(io.BufferedIOBase, sys.stdin.buffer), "standard input")


def evaluate(values: Values, load_translator: Callable[[Values], "Translator"]) -> Evaluation:
    flags = EvaluateFlags.from_values(values)
    inputs = InputFlags.from_values(values)
    flags.require("reference_file")
    if bool(flags.predictions_file) == bool(inputs.model_dir):
        raise InputError("Give either --predictions_file or --model_dir.")
    names = [flags.predictions_file or inputs.input_file, *flags.reference_file]
    if flags.baseline_file:
        names.append(flags.baseline_file)
    lines, reference, *others = _read_aligned(names)
    baseline = others.pop() if flags.baseline_file else None

    predictions = lines
    text = TextConfig()
    scores: dict[str, Any] = {}
    if inputs.model_dir:
        translator = load_translator(values)
        predictions = translator.translate(lines)
        translator.report_unknown_words()
        scores = translator.likelihood(lines, reference, flags.subword_option)
        text = dataclasses.replace(translator.tokenizer.config, subword_option="")
    if flags.tgt:
        text = dataclasses.replace(text, tgt_language="")
    text = TextConfig.from_values({**text.values(), **values})
    scores |= evaluation.score_lines(predictions, reference, text, others)
    if baseline is not None:
        test = evaluation.paired_test(baseline, predictions, reference, text, others)
        scores["against_baseline"] = test
    return Evaluation(**scores)


def _read_aligned(names: Sequence[str]) -> list[list[str]]:
    """Gives the lines of each file, as many for each, without the rows that end them all blank."""
    first_name, *other_names = names
    others = [list(read_lines(Path(name).expanduser())) for name in other_names]
    first = [line for group in input_groups(first_name) for line in group]
    for name, lines in zip(other_names, others, strict=True):
        for _ in pair_lines(first, lines, (first_name or "standard input", name)):
            pass  # It raises the error for files that do not match.
    rows = list(zip(first, *others, strict=False))
    while rows and is_blank("".join(rows[-1])):
        rows.pop()
    if not rows:
        raise InputError(f"{other_names[0]} has no text.")
    return [_without_marks(column) for column in zip(*rows, strict=True)]


def _without_marks(lines: Iterable[str]) -> list[str]:
    return [line.replace(BYTE_ORDER_MARK, "") for line in lines]
