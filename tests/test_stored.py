"""What a release has written opens in every later one."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from nmt_nas import api
from nmt_nas.search.results import ranked_table
from nmt_nas.search.standings import Standings
from nmt_nas.search.store import Store
from squad.__main__ import main as squad
from tests.paths import ROOT
from transga.__main__ import main as transga


@pytest.fixture(params=sorted((ROOT / "tests" / "stored").glob("v*")), ids=lambda path: path.name)
def expected(request, tmp_path, monkeypatch, untraced, in_process):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))
    return json.loads((request.param / "expected.json").read_text())


@pytest.mark.parametrize(("model", "binary"), [("model", {}), ("transformer", {"main": transga})])
def test_a_model_translates_and_resumes_on_its_data(cli, expected, model, binary):
    printed = cli("translate", f"--model_dir={model}", "--input_file=input.txt", **binary)
    assert printed.out.splitlines() == expected[model]["translations"]
    resumed = json.loads(cli("train", f"--out_dir={model}", "--data_dir=data", **binary).out)
    assert resumed["dev_perplexity"] == pytest.approx(expected[model]["perplexity"], rel=1e-3)


def test_a_block_model_translates_and_resumes(cli, tmp_path, untraced):
    stored = ROOT / "tests" / "stored"
    model = shutil.copytree(stored / "block_model", tmp_path / "model")
    expected = json.loads((model / "expected.json").read_text())
    printed = cli("translate", f"--model_dir={model}", f"--input_file={stored}/v2/input.txt")
    assert printed.out.splitlines() == expected["translations"]
    resumed = json.loads(cli("train", f"--out_dir={model}", f"--data_dir={stored}/v2/data").out)
    assert resumed["dev_perplexity"] == pytest.approx(expected["perplexity"], rel=1e-3)


def test_a_reader_answers_and_resumes_on_its_data(cli, expected):
    printed = cli("predict", "--model_dir=reader", "--input_file=squad/dev.json", main=squad)
    assert json.loads(printed.out) == expected["reader"]
    resumed = cli("train", "--out_dir=reader", "--data_dir=squad", main=squad)
    assert json.loads(resumed.out)["dev_f1"] == 100


def test_a_study_goes_on_and_its_comparison_needs_no_training(expected, in_process):
    rows = api.compare(study_dir="study", top=1, seeds=2)
    assert [row.mean for row in rows] == pytest.approx(expected["compared"])
    assert not in_process.trained
    with Path("study/results.csv").open() as file:
        before = [(row["architecture"], float(row["score"])) for row in csv.DictReader(file)]
    after = api.search(out_dir="study", max_children=3)
    assert set(before) < {(run.architecture, run.score) for run in after}
    with Store(Path("study")) as store:
        assert store.proposals()[-1][0].architecture == expected["next_proposal"]


def test_a_race_opens_with_its_ranking_and_its_front(cli, tmp_path):
    study = shutil.copytree(ROOT / "tests" / "stored" / "race", tmp_path / "race")
    with Store(study) as store:
        standings = Standings(store)
    assert ranked_table(standings).splitlines() == (study / "expected.txt").read_text().splitlines()
    cli("report", f"--study_dir={study}")
    page = (study / "report.html").read_text()
    assert "No child beat the baseline" in page
    assert "--space_version=1" in page, "the command that repeats it"
