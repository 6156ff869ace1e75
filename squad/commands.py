"""The commands of `squad-nas` that are not about studies. Each parses, calls and prints."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np

from nmt_nas.api.describing import keras_lines
from nmt_nas.cli.app import print_json
from nmt_nas.commands.picture import draw_if_asked
from nmt_nas.errors import InputError
from nmt_nas.files import output_stream
from nmt_nas.settings import Values
from nmt_nas.spaces.expression import diagram
from nmt_nas.spaces.stack import Program
from squad import api
from squad.answering import answer_all, load_answerer
from squad.binary import SQUAD_NAS, DescribeFlags, PredictFlags
from squad.config import ReaderConfig
from squad.questions import Question, read_questions


def _prepare(keywords: Values) -> None:
    print_json(api.prepare(**keywords).summary)


def _train(keywords: Values) -> None:
    print_json(api.train(**keywords).summary())


def _predict(keywords: Values) -> None:
    values = SQUAD_NAS.read("predict", keywords).values
    flags = PredictFlags.from_values(values)
    flags.require("model_dir")
    with output_stream(flags.output_file, flags.input_file, [flags.model_dir]) as output:
        result: dict[str, Any]
        if values.keys() & {"question", "context"}:
            flags.require("question", "context")
            if flags.input_file:
                raise InputError("Give --input_file, or --question and --context, not both.")
            asked = Question("", flags.question, flags.context)
            result = load_answerer(values).predict([asked])[""]._asdict()
        else:
            path = Path(flags.input_file).expanduser() if flags.input_file else None
            result = answer_all(values, read_questions(path))
        output.write(f"{json.dumps(result, indent=2, ensure_ascii=False)}\n".encode())


def _evaluate(keywords: Values) -> None:
    print_json(dataclasses.asdict(api.evaluate(**keywords)))


def _describe(keywords: Values) -> None:
    values = SQUAD_NAS.read("describe", keywords).values
    flags = DescribeFlags.from_values(values)
    config = ReaderConfig.from_values(values)
    program = Program.parse(config.attention_program).canonical()
    draw_if_asked(values, diagram(program.root))

    from nmt_nas.layers.base import count_parameters
    from squad.reader import Reader

    weights = Reader(config, np.zeros([1, flags.vector_width])).named_weights()
    print_json(
        {
            "architecture": str(program),
            "formula": program.formula(),
            "parameters": count_parameters(weights),
            "num_units": config.num_units,
            "keras": keras_lines({"attention_program": str(program)}, config.num_units),
        }
    )


def _export(keywords: Values) -> None:
    print_json(api.export(**keywords).summary())


PREPARE = SQUAD_NAS.command(
    "prepare", "Turn SQuAD JSON and word vectors into a data folder.", _prepare
)
FOR_READERS = [
    SQUAD_NAS.command("train", "Train one reader.", _train),
    SQUAD_NAS.command("predict", "Answer questions with a reader.", _predict),
    SQUAD_NAS.command("evaluate", "Score answers with exact match and F1.", _evaluate),
    SQUAD_NAS.command("describe", "Show a program's canonical form, formula and size.", _describe),
    SQUAD_NAS.command("export", "Write a reader as a SavedModel.", _export),
]
