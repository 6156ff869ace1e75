import csv
import json
import shutil

import numpy as np
import pytest

from nmt_nas import api
from nmt_nas.search.compare.comparison import read_rows
from nmt_nas.search.compare.trials import Trial
from nmt_nas.search.config import ControllerSearch, RunConfig
from nmt_nas.search.study import Study
from nmt_nas.spaces.catalog import SpaceConfig
from nmt_nas.translation.model_folder import ModelFolder
from tests.workers import MadeUpTask

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def trained(monkeypatch):
    """Stands in for training: `linear` gains 10%, `relu` diverges on odd seeds, and no more."""
    calls = []

    def run_trial(task, candidate, seed, model_dir):
        calls.append((str(candidate), seed, task.child.model.num_units))
        if "relu" in str(candidate) and seed % 2:
            return Trial()
        random = np.random.default_rng([seed, len(str(candidate))])
        odds = 0.55 if "linear" in str(candidate) else 0.5
        # Those without a gain have the baseline's total, from other examples.
        matches = random.permutation(np.random.default_rng(seed).binomial(10, odds, (2000, 4)))
        counts = np.hstack([matches, np.full((2000, 5), 10)])
        losses = np.stack([30 - matches.sum(1) / 2, np.full(2000, 10)], 1)
        return Trial(1234, 0.5, {}, {"bleu": counts, "perplexity": losses})

    monkeypatch.setattr("nmt_nas.search.compare.comparison.run_trial", run_trial)
    return calls


def test_verdicts_in_each_format(cli, trained, tiny_data, tmp_path):
    named = "--architectures=linear,mul; MUL,identity ;mul;mul,relu;attention=bahdanau"
    flags = ["--preset=multi30k", f"--data_dir={tiny_data.path}", f"--out_dir={tmp_path}"]
    printed = cli("compare", named, *flags).out
    with (tmp_path / "compare.csv").open() as file:
        rows = list(csv.reader(file))
    verdicts = ["baseline", "better", "not distinguishable", "worse", "not distinguishable"]
    assert [row[-1] for row in rows] == ["verdict", *verdicts * 2]
    for line, row in zip(printed.splitlines()[2:7], rows[1:], strict=False):
        assert line.startswith(row[1]) and line.endswith(row[-1])
    assert "mul,relu diverged on 2 of 5 seeds" in printed
    assert r"attention=scaled\_luong & " in (tmp_path / "compare.tex").read_text()
    gain = read_rows(tmp_path)[1]
    assert gain.low < 5 < gain.high and gain.mean == pytest.approx(np.mean(gain.scores))


def test_named_cells_keep_their_names(trained, tiny_data, tmp_path):
    flags = {"preset": "multi30k", "data_dir": tiny_data.path, "out_dir": tmp_path, "seeds": 1}
    rows = api.compare(architectures="lstm", baselines="NASCell", **flags)
    assert [row.architecture for row in rows[:3]] == ["unit_type=lstm", "cell=nascell", "lstm"]


def test_a_study_gives_finalists_data_and_preset_and_a_resume_repeats_nothing(
    cli, trained, in_process, tiny_data, tmp_path
):
    budget = RunConfig(max_children=9, full_preset="multi30k")
    study = Study(
        MadeUpTask(), SpaceConfig(), ControllerSearch("random", baselines="mul"), budget, 3
    )
    ranking = study.run(tmp_path, {"data_dir": str(tiny_data.path), "task": "translation"})
    best = [run.architecture for run in ranking if not run.is_baseline][:2]
    compare = ["compare", f"--study_dir={tmp_path}", "--top=2"]
    in_process.results_left = 3
    assert "To go on, run:\n  nmt-nas compare --study" in cli(*compare, status=130).err
    in_process.results_left = 99
    assert "1 fresh seed\n" in cli(*compare, "--seeds=1").out
    rows = api.compare(study_dir=tmp_path, top=2, seeds=3)
    assert [row.architecture for row in rows[:4]] == [
        *("attention=scaled_luong", "attention_program=mul", *best)
    ]
    assert len(trained) == len(set(trained)) == 12
    assert {call[1:] for call in trained} == {(2, 256), (4, 256), (5, 256)}, "3 was the study's"
    assert "--num_units=8 (saved: 256)" in cli(*compare, "--num_units=8", status=2).err
    page = api.report(study_dir=tmp_path).read_text()
    assert page.count('class="verdict"') == len(rows) and f"{rows[2].difference:+.2f}" in page


def test_real_trials_score_the_test_set_as_evaluate_does(cli, tiny_data, tmp_path, untraced):
    flags = ["--num_units=4", "--num_layers=1", "--num_train_steps=1", "--tgt_max_len_infer=3"]
    flags += [f"--data_dir={tiny_data.path}", f"--out_dir={tmp_path}", "--attention=luong"]
    cli("compare", "--attention_program=mul", "--seeds=1", *flags)
    bleu, _, baseline, finalist = read_rows(tmp_path)
    assert finalist.difference == pytest.approx(0, abs=1e-4), "mul is luong, and seeds are paired"
    model = next((tmp_path / "models").iterdir())
    assert ModelFolder.open(model).settings.training.random_seed == 2
    dev = Trial.read(next((tmp_path / "trials").iterdir())).dev
    assert baseline.mean == pytest.approx(dev["perplexity"], rel=1e-5), "here test is a copy of dev"
    files = [
        f"--{r}_file={p}"
        for r, p in zip(("input", "reference"), tiny_data.files("test"), strict=True)
    ]
    scores = json.loads(cli("evaluate", f"--model_dir={model}", *files).out)
    assert bleu.mean == pytest.approx(scores["tokenized_bleu"])


def test_mistakes_are_explained_before_any_training(cli, trained, tiny_data, tmp_path):
    data = shutil.copytree(tiny_data.path, tmp_path / "data")
    compare = ["compare", "--preset=multi30k", f"--data_dir={data}", f"--out_dir={tmp_path}/out"]
    for flag, message in {
        "--seeds=2": "Give --study_dir or --architectures",
        "--architectures=mull": "'mull' is not an architecture",
        "--architectures=attention=scaled_luong": "nothing to compare",
        "--architectures=mul,conv": "conv is for reading",
    }.items():
        assert message in cli(*compare, flag, status=2).err
    (data / "test.src").unlink()
    assert "has no test set" in cli(*compare, "--architectures=mul", status=2).err
    assert not trained
