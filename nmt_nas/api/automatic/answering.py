"""What `auto` says at its end, in the terminal and in its report."""

import shlex

from nmt_nas.api import reporting
from nmt_nas.api.automatic.folder import AutoFolder
from nmt_nas.api.automatic.splitting import Split
from nmt_nas.api.flags import ReportFlags
from nmt_nas.api.nmt_nas_binary import NMT_NAS
from nmt_nas.api.results import Built
from nmt_nas.api.suggestions import Suggestions
from nmt_nas.console import counted
from nmt_nas.files import write_lines
from nmt_nas.limits import Limits
from nmt_nas.scores import Sample
from nmt_nas.search.results import Step
from nmt_nas.settings import Values, as_flag
from nmt_nas.translation.model_folder import ModelFolder


def write_report(folder: AutoFolder) -> None:
    from nmt_nas.search.report import page  # Matplotlib is slow to import.

    samples = [Sample(*sample) for sample in folder.record["examined"]["samples"]]
    steps = [Step("To translate:", _translate_command(folder))]
    answer = page.Answer(folder.path.resolve().name, _sentences(folder), steps, samples)
    if folder.record["split"]["search_minutes"]:
        flags = ReportFlags(study_dir=str(folder.study_dir), output_file=str(folder.report))
        reporting.report(NMT_NAS, flags, answer)
    else:
        write_lines(folder.report, [page.render(answer)])


def built(folder: AutoFolder) -> Built:
    examined = folder.record["examined"]
    return Built(
        model_dir=folder.model_dir,
        export_dir=folder.export_dir,
        report=folder.report,
        bleu=examined["scores"]["bleu"],
        chrf=examined["scores"]["chrf"],
        parameters=examined["parameters"],
        latency_ms=examined["latency_ms"],
        minutes=folder.record["minutes_used"],
        text="\n".join(
            [
                *_sentences(folder),
                f"The evidence is in {folder.report}, and the export in {folder.export_dir}.",
                f"To translate:\n  {_translate_command(folder)}",
            ]
        ),
    )


def after_divergence(folder: AutoFolder, step: int, keywords: Values) -> str:
    """`auto` has no flags for the recipe, and would resume into the same step."""
    rate = ModelFolder.open(folder.model_dir).settings.training.learning_rate
    gentler = {**keywords, "learning_rate": rate / 2, "out_dir": "MODEL_DIR"}
    flags = [as_flag(name, value) for name, value in gentler.items() if value]
    command = shlex.join(["nmt-nas", "train", *flags])
    return f"The final model diverged at step {step}. To train it at half the rate:\n  {command}"


def _sentences(folder: AutoFolder) -> list[str]:
    examined = folder.record["examined"]
    scores = examined["scores"]
    sentences = [
        f"The model scores {scores['bleu']:.1f} BLEU and {scores['chrf']:.1f} chrF (sacreBLEU) on "
        f"{counted(scores['sentences'], 'test sentence')}, which had no part in choosing it.",
        f"It has {examined['parameters']:,} parameters. Here it translates "
        f"{examined['sentences_a_second']:,.0f} sentences a second with its beam, and a single one "
        f"greedily in {examined['latency_ms']:.0f} ms.",
    ]
    limits = Limits.from_values(folder.record["settings"])
    if limits.engine:
        sentences.append("Those times are TensorFlow's. The export is for CTranslate2.")
    elif 0 < limits.max_latency_ms < examined["latency_ms"]:
        sentences.append("That is over --max_latency_ms: the formula expected a quicker model.")
    split = Split(**folder.record["split"])
    trained = f"trained for {folder.record['train_minutes']:g} minutes"
    if not split.search_minutes:
        return [*sentences, f"It is stock, {trained}. There was no search: {split.reason}."]
    suggestions = Suggestions(NMT_NAS, folder.study_dir)
    found, choice = suggestions.finding
    if choice and choice.run.is_baseline:
        return [*sentences, f"It is stock, {trained}: the search added nothing.", " ".join(found)]
    changes = choice.run.architecture if choice else ""
    return [*sentences, f"It is stock with {changes}, {trained}.", " ".join(found)]


def _translate_command(folder: AutoFolder) -> str:
    command = shlex.join(["nmt-nas", "translate", f"--model_dir={folder.model_dir}"])
    return f"{command} < INPUT_FILE"
