"""The commands `train`, `translate`, `evaluate` and `export` of a family of translation models."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from nmt_nas.api.evaluating import input_groups
from nmt_nas.api.flags import InputFlags, OutputFlags
from nmt_nas.api.translation_models import TranslationModels
from nmt_nas.cli.app import Command, print_json
from nmt_nas.files import output_stream
from nmt_nas.settings import Values

if TYPE_CHECKING:
    from nmt_nas.api.translator import Translation


def train_command(models: TranslationModels) -> Command:
    def run(keywords: Values) -> None:
        print_json(models.train(**keywords).summary())

    return models.binary.command("train", "Train one architecture.", run)


def translate_command(models: TranslationModels) -> Command:
    def run(keywords: Values) -> None:
        values = models.binary.read("translate", keywords).values
        inputs = InputFlags.from_values(values)
        outputs = OutputFlags.from_values(values)
        inputs.require("model_dir")
        model_dirs = [inputs.model_dir, *inputs.ensemble_with]
        with output_stream(outputs.output_file, inputs.input_file, model_dirs) as output:
            translator = models.load_translator(values)
            first_number = 1
            for group in input_groups(inputs.input_file):
                if outputs.n_best:
                    lines = list(
                        _n_best_rows(translator.n_best(group, outputs.n_best), first_number)
                    )
                else:
                    lines = translator.translate(group)
                output.write("".join(f"{line}\n" for line in lines).encode())
                output.flush()
                first_number += len(group)
            translator.report_unknown_words()

    return models.binary.command("translate", "Translate text with a model.", run)


def evaluate_command(models: TranslationModels) -> Command:
    def run(keywords: Values) -> None:
        print_json(models.evaluate(**keywords).summary())

    return models.binary.command("evaluate", "Score translations with BLEU and chrF.", run)


def export_command(models: TranslationModels) -> Command:
    def run(keywords: Values) -> None:
        print_json(models.export(**keywords).summary())

    return models.binary.command(
        "export", "Write a model as a SavedModel, or for CTranslate2.", run
    )


def _n_best_rows(by_line: Sequence[Sequence["Translation"]], first_number: int) -> Iterator[str]:
    for number, translations in enumerate(by_line, start=first_number):
        for translation in translations:
            yield f"{number}\t{translation.score:.4f}\t{translation.text}"
