import csv
import shutil

import numpy as np
import pytest

from nmt_nas import api
from nmt_nas.search.compare.comparison import read_rows
from nmt_nas.search.compare.trials import Trial
from nmt_nas.search.config import RunConfig
from nmt_nas.search.study import Study
from nmt_nas.spaces.candidate import Candidate
from nmt_nas.spaces.catalog import SpaceConfig
from nmt_nas.translation.model_folder import ModelFolder
from tests.workers import MadeUpTask, Search

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def trained(monkeypatch):
    """Stands in for training: `linear` gains 10%, `relu` diverges on odd seeds, and no more."""
    calls = []

    def run_trial(task, candidate, seed, model_dir):
        candidate = dict(candidate)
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
    study = Study(MadeUpTask(), SpaceConfig(), Search("random", baselines="mul"), budget, 3)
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


def test_the_best_children_are_retrained_and_chosen_on_dev_before_any_test_score(
    cli, trained, tiny_data, tmp_path, monkeypatch
):
    budget = RunConfig(max_children=9, full_preset="multi30k")
    study = Study(MadeUpTask(), SpaceConfig(), Search("random"), budget, 3)
    ranking = study.run(tmp_path, {"data_dir": str(tiny_data.path), "task": "translation"})
    best = [run for run in ranking if not run.is_baseline][:4]
    on_dev = dict(zip((run.candidate for run in best), (20.0, None, 31.0, 30.0), strict=True))
    dev_runs = []

    def run_dev_trial(task, candidate, seed, model_dir):
        dev_runs.append((seed, task.child.model.num_units))
        score = on_dev[candidate]
        return Trial(1, 0.5, {"bleu": score, "perplexity": score}) if score else Trial()

    monkeypatch.setattr("nmt_nas.search.compare.choice.run_dev_trial", run_dev_trial)
    flags = {"study_dir": tmp_path, "choose_from": 4, "top": 1, "seeds": 2}
    rows = api.compare(**flags)
    assert [row.architecture for row in rows[:2]] == [
        "attention=scaled_luong",
        best[2].architecture,
    ]
    assert len(trained) == 4 and {seed for _, seed, _ in trained} == {2, 4}
    with (tmp_path / "compare/choice/choice.csv").open() as file:
        assert [row["dev_bleu"] for row in csv.DictReader(file)] == ["31.0", "30.0", "20.0", ""]
    assert api.compare(**flags, metrics="perplexity")[1].architecture == best[0].architecture
    assert dev_runs == [(3, 256)] * 4, "each once, at full size, on the study's seed"
    compare = ["compare", f"--study_dir={tmp_path}", "--seeds=2"]
    assert f"--child={best[2].id}," in cli(*compare, "--choose_from=4", "--top=1").err
    assert "give a smaller --top" in cli(*compare, "--choose_from=3", status=2).err


def test_real_trials_score_the_test_set_as_evaluate_does(cli, tiny_data, tmp_path):
    flags = ["--num_units=32", "--num_layers=1", "--noinput_feeding", "--attention=luong"]
    flags += ["--optimizer=adam", "--learning_rate=0.03", "--init_weight=0.3", "--dropout=0"]
    flags += ["--batch_size=32", "--num_train_steps=220", "--seeds=1"]
    flags += [f"--data_dir={tiny_data.path}", f"--out_dir={tmp_path}", "--attention_program=mul"]
    cli("compare", *flags)
    assert [row.metric for row in read_rows(tmp_path)] == ["bleu"] * 2 + ["perplexity"] * 2
    trained = sorted(path.stat().st_mtime for path in tmp_path.glob("trials/*"))
    cli("compare", *flags, "--metrics=bleu,perplexity,sacrebleu,chrf,bits_per_character")
    assert sorted(path.stat().st_mtime for path in tmp_path.glob("trials/*")) == trained
    rows = read_rows(tmp_path)
    baseline = {row.metric: row.mean for row in rows[::2]}
    assert rows[3].difference == pytest.approx(0, abs=1e-2), "mul is luong, and seeds are paired"

    stem = f"{Candidate().digest}-seed2"
    assert ModelFolder.open(tmp_path / "models" / stem).settings.training.random_seed == 2
    dev = Trial.read(tmp_path / "trials" / f"{stem}.npz").dev
    assert baseline["perplexity"] != pytest.approx(dev["perplexity"], rel=0.01)
    source, reference = tiny_data.files("test")
    scores = api.evaluate(
        model_dir=tmp_path / "models" / stem, input_file=source, reference_file=reference
    )
    assert 5 < scores.tokenized_bleu < 95
    assert baseline == pytest.approx(
        {
            "bleu": scores.tokenized_bleu,
            "perplexity": scores.perplexity,
            "sacrebleu": scores.bleu,
            "chrf": scores.chrf,
            "bits_per_character": scores.bits_per_character,
        },
        rel=1e-5,
    )


def test_mistakes_are_explained_before_any_training(cli, trained, tiny_data, tmp_path):
    data = shutil.copytree(tiny_data.path, tmp_path / "data")
    compare = ["compare", "--preset=multi30k", f"--data_dir={data}", f"--out_dir={tmp_path}/out"]
    for flag, message in {
        "--seeds=2": "Give --study_dir or --architectures",
        "--architectures=mull": "'mull' is not an architecture",
        "--architectures=attention=scaled_luong": "nothing to compare",
        "--architectures=mul,conv": "conv is for reading",
        "--architectures=num_unit=8": "no setting 'num_unit'",
    }.items():
        assert message in cli(*compare, flag, status=2).err
    (data / "test.src").unlink()
    assert "has no test set" in cli(*compare, "--architectures=mul", status=2).err
    assert not trained
