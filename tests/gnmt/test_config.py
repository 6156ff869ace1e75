import json

import pytest

from nmt_nas.errors import InputError
from nmt_nas.models.gnmt.settings import GnmtSettings
from tests.paths import TABLES


def test_defaults_are_the_tutorials():
    tutorial, ours = (
        json.loads((TABLES / "flag_defaults.json").read_text()),
        GnmtSettings.from_values().values(),
    )
    shared = (tutorial.keys() & ours.keys()) - {"random_seed"}  # The tutorial has no default seed.
    assert len(shared) > 30
    assert {name: ours[name] or None for name in shared} == {
        name: tutorial[name] or None for name in shared
    }


def test_a_choice_ignores_case_and_spaces():
    model = GnmtSettings.from_values(
        {"attention": " Stack ", "attention_program": "mul", "unit_type": "GRU"}
    ).model
    assert (model.attention, model.unit_type) == ("stack", "gru")


def test_a_later_layer_replaces_an_earlier_architecture():
    searched = {"cell": "lstm", "attention_program": "mul", "num_encoder_layers": 4}
    model = GnmtSettings.from_values({"attention": "luong"}, searched).model
    assert (model.unit_type, model.attention, model.encoder_depth) == ("tree", "stack", 4)
    model = GnmtSettings.from_values(
        searched, {"unit_type": "gru", "attention": "luong", "num_layers": 3}
    ).model
    assert (model.unit_type, model.attention, model.encoder_depth) == ("gru", "luong", 3)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"encoder_type": "bi", "num_layers": 3}, "even depth"),
        ({"attention_architecture": "gnmt"}, "needs --attention"),
        ({"num_decoder_layers": 1}, "unequal depths"),
        ({"pass_hidden_state": False}, "--nopass_hidden_state"),
        ({"bridge": "backward"}, "needs --encoder_type"),
        ({"unit_type": "tree"}, "needs --cell"),
        ({"cell": "lstm", "unit_type": "gru"}, "contradict"),
        ({"infer_mode": "beam_search"}, "--beam_width"),
        ({"infer_mode": "sample"}, "--sampling_temperature"),
        ({"coverage_penalty_weight": 0.1}, "needs a model with attention"),
        ({"dropout": 1.0}, "--dropout=1.0 must be below 1"),
        ({"forget_bias": float("nan")}, "finite"),
        ({"num_units": "8"}, "takes a whole number, not '8'"),
        ({"optimizer": "adagrad"}, "not one of: sgd, adam"),
    ],
)
def test_bad_settings_are_explained(values, message):
    with pytest.raises(InputError, match=message):
        GnmtSettings.from_values(values)
