import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from nmt_nas.search import study as study_module
from nmt_nas.search.compare.comparison import read_rows
from nmt_nas.search.compare.trials import Trial
from nmt_nas.search.config import RunConfig
from nmt_nas.spaces.catalog import SpaceConfig
from squad import api
from squad.config import Settings
from squad.model_folder import ModelFolder
from squad.search_task import ReadingTask
from tests.quick_tensorflow import op_by_op
from tests.workers import MadeUpTask, Search

TINY = ["--preset=squad_small", "--num_units=8", "--embedding_convs=0", "--model_convs=0"]
SERVE = """
import json, sys
sys.modules["nmt_nas"] = sys.modules["squad"] = None  # Importing them is now an error.
import tensorflow as tf, tensorflow_text
model = tf.saved_model.load(sys.argv[1])
def serve(questions, contexts):
    texts = {"question": questions, "context": contexts}
    texts = {name: tf.constant(values, tf.string) for name, values in texts.items()}
    result = model.signatures["serving_default"](**texts)
    answers = map(bytes.decode, result["answer"].numpy())
    return list(zip(answers, result["start"].numpy().tolist(), result["end"].numpy().tolist()))
json.dump([serve(*json.load(sys.stdin)), serve([], []), serve([""], [""])], sys.stdout)
"""


def test_train_predict_evaluate_and_export(squad, files, document, tmp_path):
    model, questions = tmp_path / "model", files / "questions.json"
    flags = ["--attention_program=mul,conv,relu", "--num_train_steps=60", "--learning_rate=0.02"]
    trained = squad("train", *TINY, *flags, f"--data_dir={files}/data", f"--out_dir={model}")
    assert json.loads(trained.out)["dev_f1"] == 100
    described = squad("describe", *TINY, flags[0], "--vector_width=5")
    assert json.loads(described.out)["parameters"] == json.loads(trained.out)["parameters"]
    moved = f"--model_dir={model.rename(tmp_path / 'moved')}"

    with op_by_op():  # Training and the export both trace the same function.
        squad("predict", moved, f"--input_file={questions}", f"--output_file={tmp_path}/answers")
    answers = json.loads((tmp_path / "answers").read_text())
    assert list(answers.values())[::2] == ["Paris", "Zürich", "東京", "Oslo"]

    squad("export", moved, f"--export_dir={tmp_path}/export")
    paragraphs = [article["paragraphs"][0] for article in document["data"]]
    texts = [[p["qas"][0]["question"] for p in paragraphs], [p["context"] for p in paragraphs]]
    command = [sys.executable, "-c", SERVE, tmp_path / "export/1"]
    served = subprocess.run(command, input=json.dumps(texts), capture_output=True, text=True)
    assert served.returncode == 0, served.stderr
    gold = [p["qas"][0]["answers"][0] for p in paragraphs]
    expected = [[a["text"], a["answer_start"], a["answer_start"] + len(a["text"])] for a in gold]
    assert json.loads(served.stdout) == [expected, [], [["", 0, 0]]]


def test_a_search_never_reads_the_dev_file(squad, cli, files, tmp_path, in_process, untraced):
    data, study = shutil.copytree(files / "data", tmp_path / "data"), tmp_path / "study"
    (data / "dev.json").unlink()
    flags = ["--num_train_steps=1", "--max_children=1", "--strategy=random"]
    squad("search", *TINY, *flags, f"--data_dir={data}", f"--out_dir={study}")
    with (study / "results.csv").open() as file:
        (child,) = (row for row in csv.DictReader(file) if "=" not in row["architecture"])
    assert "is a study of squad-nas" in cli("search", f"--out_dir={study}", status=2).err

    assert "attention on a dev example" in api.report(study_dir=study).read_text()

    train = ["train", f"--from_study={study}", f"--out_dir={tmp_path}/model"]
    assert json.loads(squad(*train).out)["holdout_f1"] == float(child["f1"])
    assert "Resuming from step 1" in squad(*train, "--num_train_steps=2").err
    assert "do not fit --num_units=4" in squad(*train, "--num_units=4", status=2).err
    asked = ["--question=Who?", "--context=Añil wrote it."]
    found = json.loads(squad("predict", f"--model_dir={tmp_path}/model", *asked).out)
    assert "Añil wrote it."[found["start"] : found["end"]] == found["answer"] != ""


def test_compare_scores_the_dev_file_as_evaluate_does(squad, files, tmp_path, in_process, untraced):
    flags = ["--architectures=add,tanh", "--seeds=1", "--num_train_steps=1"]
    squad("compare", *TINY, *flags, f"--data_dir={files}/data", f"--out_dir={tmp_path}")
    scores = [
        squad("evaluate", f"--model_dir={model}", f"--reference_file={files}/questions.json").out
        for model in (tmp_path / "models").iterdir()
    ]
    compared = [row.mean for row in read_rows(tmp_path) if row.metric == "f1"]
    assert sorted(compared) == pytest.approx(sorted(json.loads(text)["f1"] for text in scores))
    assert max(compared) > 0


@pytest.mark.parametrize("space", ["stack", "tree"])
def test_a_translation_studys_program_transfers(
    squad, files, tmp_path, in_process, untraced, space
):
    parts = (SpaceConfig(space=space), Search("random"), RunConfig(max_children=3))
    ranking = study_module.Study(MadeUpTask(), *parts, 1).run(tmp_path / "study")
    flags = [f"--from_study={tmp_path}/study", f"--data_dir={files}/data", "--num_train_steps=1"]
    printed = squad(
        "train", *TINY, *flags, f"--out_dir={tmp_path}/model", status=2 * (space == "tree")
    )
    if space == "tree":
        assert "searched for a --cell" in printed.err
    else:
        winner = next(run.architecture for run in ranking if not run.is_baseline)
        assert ModelFolder.open(tmp_path / "model").settings.model.attention_program == winner


def test_retrained_children_are_chosen_on_held_out_articles(
    files, tmp_path, in_process, monkeypatch
):
    budget = RunConfig(max_children=2, full_preset="squad_small")
    study = study_module.Study(MadeUpTask(), SpaceConfig(), Search("random"), budget, 1)
    study.run(tmp_path, {"binary": "squad-nas", "task": "reading", "data_dir": f"{files}/data"})
    shares = []

    def run_dev_trial(task, *_):
        shares.append(task.child.batches.holdout_share)
        return Trial(dev={"f1": 50.0})

    def run_trial(task, *_):
        shares.append(task.child.batches.holdout_share)
        return Trial(statistics={"f1": np.ones([3, 2])})

    monkeypatch.setattr("nmt_nas.search.compare.choice.run_dev_trial", run_dev_trial)
    monkeypatch.setattr("nmt_nas.search.compare.comparison.run_trial", run_trial)
    api.compare(study_dir=tmp_path, choose_from=2, top=1, seeds=1, metrics="f1")
    assert shares == [0.1, 0.1, 0, 0]


@pytest.mark.parametrize(("patience", "share"), [(0, 0), (2, 0.1)])
def test_a_comparison_never_stops_early_on_the_file_that_it_tests_on(files, patience, share):
    child = Settings.from_values({"early_stopping_patience": patience})
    assert ReadingTask.open(files / "data", child).child.batches.holdout_share == share
