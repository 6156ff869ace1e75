"""The settings with which `train --from_study` and `compare` retrain a study's winner."""

import contextlib
import shlex
import sqlite3

import pytest

from nmt_nas import api
from nmt_nas.api import comparing
from nmt_nas.api.full_size import with_winner
from nmt_nas.api.suggestions import Suggestions
from nmt_nas.models.gnmt.settings import GnmtSettings
from nmt_nas.translation.search_task import TranslationTask
from tests.workers import MadeUpTask

FULL = GnmtSettings.from_values(*api.NMT_NAS.preset_layers("multi30k")).values()


@pytest.fixture
def study(tiny_data, tmp_path, in_process, monkeypatch):
    """Makes a study of the small preset, whose children get made-up scores."""
    monkeypatch.setattr(TranslationTask, "train", lambda _, job: MadeUpTask().train(job))

    def search(**flags):
        usual = {"preset": "multi30k_attention", "max_children": 2, "precision": "float32"}
        api.search(data_dir=tiny_data.path, out_dir=tmp_path / "study", **usual | flags)
        return tmp_path / "study"

    return search


def changes(folder, **flags):
    """How the winner's settings differ from multi30k's. `train` and `compare` must agree."""
    given = api.NMT_NAS.read("train", flags, from_study=folder)
    trained = GnmtSettings.from_values(*with_winner(api.NMT_NAS, given))
    comparison, _ = comparing.plan(
        api.NMT_NAS, api.NMT_NAS.read("compare", flags, study_dir=folder, top=1)
    )
    winner = comparison.entrants[-1].candidate
    assert comparison.task.settings_for(winner, seed=1) == trained
    searched = {"attention", "attention_program"}
    values = trained.values()
    return {name: values[name] for name in values.keys() - searched if values[name] != FULL[name]}


def test_a_flag_file_overrides_only_what_it_names(study, tmp_path):
    folder = study()
    assert changes(folder) == {}
    (tmp_path / "mine.flags").write_text("--dropout=0.5\n--seeds=2\n")
    assert changes(folder, flagfile=tmp_path / "mine.flags") == {"dropout": 0.5}


def test_a_preset_takes_the_full_presets_place(study):
    found = changes(study(unit_type="gru"), preset="iwslt15")
    assert (found["num_units"], found["optimizer"], found["unit_type"]) == (512, "sgd", "gru")
    assert found["steps_per_checkpoint"] == 1000, "multi30k's 250 does not show through"


def test_the_winner_keeps_the_architecture_that_was_fixed_and_not_the_childs_size(
    cli, study, tmp_path
):
    folder = study(cell="nascell", residual=True, num_units=8, attention="bahdanau")
    cell = GnmtSettings.from_values({"cell": "nascell"}).model.cell
    kept = {"cell": cell, "unit_type": "tree", "residual": True}
    assert changes(folder) == kept
    assert changes(folder, unit_type="gru") == {"unit_type": "gru", "residual": True}

    # The report's command spells out the preset's shortcuts too, such as --noinput_feeding.
    repeat = shlex.split(Suggestions(api.NMT_NAS, folder).repeat())
    assert "--noinput_feeding" in repeat
    cli(*repeat[1:], f"--out_dir={tmp_path}/repeated")
    assert changes(tmp_path / "repeated") == kept

    with contextlib.closing(sqlite3.connect(folder / "study.db")) as database:
        database.executescript(
            "PRAGMA user_version = 1; DELETE FROM settings "
            "WHERE name IN ('named_settings', 'lower_is_better', 'can_be_negative')"
        )
    assert changes(folder) == kept


def test_a_part_that_was_set_back_to_its_default_is_kept(study):
    folder = study(encoder_type="uni", bridge="layers")
    assert changes(folder) == {"encoder_type": "uni"}


def test_a_flag_file_overrides_what_the_study_fixed(study, tmp_path):
    (tmp_path / "mine.flags").write_text("--unit_type=lstm\n")
    assert changes(study(unit_type="gru"), flagfile=tmp_path / "mine.flags") == {}


def test_the_searched_part_is_compared_with_the_full_presets_own(study):
    folder = study(attention="bahdanau")
    comparison, _ = comparing.plan(api.NMT_NAS, api.NMT_NAS.read("compare", {}, study_dir=folder))
    stock = comparison.task.settings_for(comparison.entrants[0].candidate, seed=1)
    assert stock.values() == FULL
