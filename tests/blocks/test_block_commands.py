"""Every command, on a block model."""

import dataclasses
import json

import numpy as np
import pytest

from nmt_nas import api, plugins
from nmt_nas.api.planner import Planner
from nmt_nas.search.compare.comparison import read_rows
from nmt_nas.training import checkpoints
from nmt_nas.training.pacing import Pacer
from tests.blocks.test_block_model import BATCH, build
from tests.paths import ROOT

SMALL = ["--num_units=8", "--src_max_len=3", "--tgt_max_len=3", "--tgt_max_len_infer=2"]
SMALL += ["--infer_mode=greedy"]
PLUGIN = ROOT / "examples" / "my_sublayer.py"


@pytest.fixture
def slow_machine(known_speed):
    """On it a minute is a few steps, and there is no time to set aside for starting."""
    known_speed["speed"] = dataclasses.replace(known_speed["speed"], launch=0.008, tracing=0)
    return known_speed


@pytest.fixture
def unloaded():
    yield
    plugins.forget_all()


def weights(folder):
    return checkpoints.read(checkpoints.list_checkpoints(folder)[-1])


def test_a_budgeted_run_resumes_on_a_faster_machine_to_the_same_weights(
    cli, tiny_data, tmp_path, slow_machine, untraced
):
    flags = ["--preset=stock", "--train_minutes=1", "--blocks=conv/cross", "--dropout=0.2", *SMALL]
    flags += [f"--data_dir={tiny_data.path}", "--num_sampled_softmax=9", "--token_dropout=0.2"]
    planned = json.loads(cli("describe", *flags).out)
    whole = json.loads(cli("train", *flags, f"--out_dir={tmp_path}/whole").out)
    assert 2 < whole["steps"] == planned["num_train_steps"] < 10
    assert whole["parameters"] == planned["parameters"]

    cli("train", *flags, f"--out_dir={tmp_path}/paused", "--until_step=2")
    slow_machine["speed"] = dataclasses.replace(slow_machine["speed"], launch=1e-3)
    assert json.loads(cli("train", *flags, f"--out_dir={tmp_path}/paused").out) == whole
    np.testing.assert_equal(weights(tmp_path / "paused"), weights(tmp_path / "whole"))


@pytest.mark.parametrize("planned", [2, 7])
def test_a_punctual_run_takes_the_schedule_of_its_new_length_and_keeps_it(
    cli, short_dev, tmp_path, slow_machine, untraced, monkeypatch, planned
):
    flags = ["--blocks=ffn/cross", "--decay_scheme=linear", *SMALL, f"--data_dir={short_dev.path}"]
    cli("train", *flags, "--num_train_steps=4", f"--out_dir={tmp_path}/plain")
    punctual = ["train", *flags, "--punctual", f"--out_dir={tmp_path}/punctual"]
    assert "needs --train_minutes" in cli(*punctual, status=2).err

    monkeypatch.setattr(Planner, "_steps_within", lambda *_: planned)
    monkeypatch.setattr(Pacer, "last_step", lambda *_: 4)
    cli(*punctual, "--train_minutes=1", "--until_step=3")
    assert json.loads(cli(*punctual, "--nopunctual", "--train_minutes=1").out)["steps"] == 4
    np.testing.assert_equal(weights(tmp_path / "punctual"), weights(tmp_path / "plain"))


def test_compare_gives_each_row_the_same_time(
    cli, tiny_data, tmp_path, slow_machine, in_process, untraced
):
    flags = ["--blocks=ffn/cross", "--architectures=2x:self/self+cross", "--seeds=1", *SMALL]
    flags += ["--train_minutes=1", f"--data_dir={tiny_data.path}", f"--out_dir={tmp_path}"]
    cli("compare", *flags)
    assert {row.architecture for row in read_rows(tmp_path)} >= {"2x:self/self+cross"}
    saved = [json.loads(path.read_text()) for path in tmp_path.glob("models/*/model.json")]
    steps = {one["settings"]["blocks"]: one["settings"]["num_train_steps"] for one in saved}
    assert steps["ffn/cross"] > steps["2x:self/self+cross"]

    trained = len(in_process.trained)
    slow_machine["speed"] = dataclasses.replace(slow_machine["speed"], launch=1e-3)
    cli("compare", *flags)
    assert len(in_process.trained) == trained


def test_a_search_of_block_models_gives_its_winner_to_train_and_report(
    cli, tiny_data, tmp_path, in_process, untraced, unloaded
):
    api.register_space("encoders")(lambda _: api.Choice("blocks", ["conv/cross", "rnn:gru/cross"]))
    flags = ["--space=encoders", "--strategy=grid", "--blocks=ffn/cross", "--num_train_steps=1"]
    cli("search", *flags, *SMALL, f"--data_dir={tiny_data.path}", f"--out_dir={tmp_path}/study")
    winner = next(run for run in api.search(out_dir=tmp_path / "study") if not run.is_baseline)
    printed = cli("train", f"--from_study={tmp_path}/study", f"--out_dir={tmp_path}/model")
    assert json.loads(printed.out)["dev_perplexity"] == pytest.approx(winner.score)
    assert "rnn:gru/cross" in api.report(study_dir=tmp_path / "study").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--blocks=self/cross", "--attention=luong"], "--attention is a setting of the tutorial"),
        (["--preset=multi30k", "--norm=layer"], "Add --blocks"),
        (["--blocks=self/self"], "cannot see the source"),
        (["--preset=stock"], "Missing --data_dir"),
        (["--blocks=mean/cross"], "A sublayer is one of"),
    ],
)
def test_a_mistake_gets_one_message(cli, flags, message):
    assert message in cli("describe", *flags, status=2).err


def test_an_added_sublayer_steps_as_it_passes(unloaded):
    plugins.load(PLUGIN)
    model = build("mean/mean+cross:1")
    whole = model(BATCH)[0]
    stepper = model.stepper(*BATCH[:2])
    state = stepper.state
    for step in range(5):
        logits, _, state = stepper.advance(step, BATCH.target_input[:, step], state, stepper.memory)
        np.testing.assert_allclose(logits[0], whole[step], atol=1e-4)


def test_a_model_names_the_sublayer_that_it_needs(cli, tiny_data, tmp_path, untraced, unloaded):
    flags = [f"--data_dir={tiny_data.path}", f"--out_dir={tmp_path}", "--num_train_steps=1"]
    cli("train", "--blocks=mean/cross", f"--plugin={PLUGIN}", *flags, *SMALL)
    plugins.forget_all()
    assert "needs 'mean'" in cli("translate", f"--model_dir={tmp_path}", status=2).err
