"""--train_minutes, and the rule of `stock`."""

import dataclasses
import json
import pickle
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_nas.api import NMT_NAS, planning
from nmt_nas.errors import InputError
from nmt_nas.models.blocks import stock
from nmt_nas.training import speed
from nmt_nas.training.config import DeviceConfig
from nmt_nas.translation.budget import Estimate


@pytest.fixture
def plan(tiny_data, known_speed):
    def settings_for(**flags):
        layers = NMT_NAS.read("train", flags).layers
        settings, planner = planning.plan(NMT_NAS, layers, tiny_data.path)
        planning.announce(planner)
        return settings.values()

    return settings_for


@given(*[st.integers(1, 50)] * 4, st.integers(0, 3000))
def test_the_steps_are_the_most_that_fit(step, start, scoring, steps_per_checkpoint, seconds):
    estimate = Estimate(None, 1, step, start, scoring)
    # One step at a time, as a run would spend them.
    spent = start
    steps = 0
    while spent + step + scoring <= seconds:
        steps += 1
        spent += step + (scoring if steps % steps_per_checkpoint == 0 else 0)
    assert estimate.steps_within(seconds, steps_per_checkpoint) == steps


def test_a_quicker_model_gets_more_steps_in_either_family(plan):
    def steps(**flags):
        return plan(train_minutes=5, **flags)["num_train_steps"]

    assert steps(blocks="self/cross") > steps(blocks="self/cross:add.tanh")
    assert steps(blocks="self/cross") > 2 * steps(blocks="4x:self+ffn/4x:cross+ffn")
    assert steps(num_units=64) > steps(num_units=256) > steps(num_units=256, cell="nascell")


def test_a_planner_takes_no_tokens_to_the_workers(tiny_data, known_speed):
    layers = NMT_NAS.read("train", {"preset": "stock"}).layers
    planner = planning.plan(NMT_NAS, layers, tiny_data.path).planner
    sent = pickle.dumps(planner)
    assert b"Vocabulary" not in sent.replace(b"VocabularyPlan", b"")
    assert b"Sentences" not in sent
    assert pickle.loads(sent).settings_for({}) == planner.settings_for({})


def test_the_seed_changes_no_plan(plan):
    first, second = (plan(preset="stock", random_seed=seed) for seed in (1, 2))
    assert {**first, "random_seed": 2} == second


def test_stock_grows_and_drops_more_with_time_and_keeps_what_is_given(plan, capsys):
    short = plan(preset="stock", num_train_steps=50)
    assert f"--num_units={short['num_units']}" in capsys.readouterr().err
    long = plan(preset="stock", train_minutes=120)
    assert short["num_units"] < long["num_units"] < 128  # The corpus is too small for more.
    assert short["dropout"] < long["dropout"]
    assert short["learning_rate"] > long["learning_rate"]

    own = {"blocks": "rnn/rnn+cross", "dropout": 0.01, "num_train_steps": 7}
    assert own.items() <= plan(preset="stock", **own).items()


def test_capped_dropout_is_at_most_that_of_unchanged_stock(plan):
    def dropouts(**changes):
        chosen = plan(preset="stock", train_minutes=0.2, **changes)
        return chosen["dropout"], chosen["token_dropout"]

    quicker = {"encoder_layer": "conv", "decoder_layer": "cross", "width_scale": 0.5}
    usual = dropouts()
    assert (0, 0) < usual < dropouts(**quicker)
    assert dropouts(**quicker, cap_dropout=True) == dropouts(cap_dropout=True) == usual
    assert dropouts(**quicker, cap_dropout=True, dropout_scale=1.5) == dropouts(dropout_scale=1.5)
    assert dropouts(width_scale=2, cap_dropout=True) == dropouts(width_scale=2) < usual


@given(st.floats(0, 1e6), st.floats(1e-6, 1e4), st.sampled_from(stock.SIZES))
def test_the_rule_gives_valid_settings_for_any_corpus_and_budget(trained, corpus, size):
    recipe = stock.recipe(stock.Reach(trained, corpus), NMT_NAS.settings_from(size.values()))
    assert NMT_NAS.settings_from(size.values(), recipe).model.dropout <= 0.3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"preset": "stock", "train_minutes": 0.01}, "leaves no time to train"),
        ({"train_minutes": 1, "num_train_steps": 5}, "not both"),
        ({"preset": "stock", "num_units": 30}, "does not split into 4 heads"),
    ],
)
def test_an_impossible_budget_is_explained(plan, flags, message):
    with pytest.raises(InputError, match=message):
        plan(**flags)


@pytest.mark.parametrize(
    ("minutes", "times_planned", "ending"),
    [(10, 1.5, "late"), (10, 0.6, "early"), (10, 1.2, ""), (10, 0, ""), (1, 1.4, "")],
)
def test_a_run_far_off_its_plan_names_the_kept_speed(
    tiny_data, known_speed, capsys, minutes, times_planned, ending
):
    layers = NMT_NAS.read("train", {"preset": "stock", "train_minutes": minutes}).layers
    settings, planner = planning.plan(NMT_NAS, layers, tiny_data.path)
    planned = planner.estimator.estimate(settings).step_seconds
    planning.warn_if_off_plan(planner, times_planned * planned)
    said = capsys.readouterr().err
    if ending:
        assert f"training ends {ending}" in said
        assert str(speed.speed_file(DeviceConfig(), "float32").parent) in said
    else:
        assert not said


def test_the_speed_is_measured_once_unless_the_machine_was_busy(tmp_path, monkeypatch, known_speed):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    answers = []

    def stopwatch(command, **_):
        answers.append(dataclasses.replace(known_speed["speed"], launch=len(answers) + 1))
        printed = {"speed": dataclasses.asdict(answers[-1]), "was_busy": len(answers) == 1}
        return subprocess.CompletedProcess(command, 0, json.dumps(printed))

    monkeypatch.setattr(speed.subprocess, "run", stopwatch)
    monkeypatch.setattr(speed, "usable_gpus", lambda _: [])
    launches = [speed.machine_speed(DeviceConfig(), "float32").launch for _ in range(3)]
    assert launches == [1, 2, 2]

    speed.speed_file(DeviceConfig(), "float32").write_text("{")
    with pytest.raises(InputError, match="is damaged. Delete it"):
        speed.machine_speed(DeviceConfig(), "float32")
