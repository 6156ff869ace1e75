"""What the formulas read of a large corpus, and folders that were planned from another sample."""

import contextlib
import json
import sqlite3

import pytest

from nmt_nas import api
from nmt_nas.api import NMT_NAS, comparing, planning
from nmt_nas.search.compare.retraining import SETTINGS_FILE
from nmt_nas.translation import data

PAIRS = 3000
SHORT, LONG = 2, 10
SAMPLED = 500


def prepared(folder, lengths):
    """Both sides of a pair have that many words."""
    lines = [" ".join([f"w{row % 50}"] * length) for row, length in enumerate(lengths)]
    for language in ("src", "tgt"):
        (folder / f"train.{language}").write_text("\n".join(lines))
        (folder / f"held.{language}").write_text("w1 w2\nw3 w4")
    held = {"dev_prefix": folder / "held", "test_prefix": folder / "held"}
    files = {"src": "src", "tgt": "tgt", "train_prefix": folder / "train", **held}
    api.prepare(data_dir=folder / "data", tokenized=True, **files)
    return folder / "data"


@pytest.fixture(scope="module")
def alternating(tmp_path_factory):
    return prepared(tmp_path_factory.mktemp("alternating"), [SHORT, LONG] * (PAIRS // 2))


@pytest.fixture(autouse=True)
def small_sample(monkeypatch, known_speed):
    monkeypatch.setattr(data, "_SAMPLE_PAIRS", SAMPLED)


def stock_for(data_dir, saved=None, minutes=2):
    layers = NMT_NAS.read("train", {"preset": "stock", "train_minutes": minutes}).layers
    return planning.plan(NMT_NAS, layers, data_dir, saved=saved)


def counted_source_tokens(planned):
    estimate = planned.planner.estimator.estimate(planned.settings)
    return estimate.steps_per_epoch * estimate.load.source_tokens


@pytest.mark.parametrize(
    "lengths",
    [
        [SHORT, LONG] * (PAIRS // 2),
        [LONG, SHORT, SHORT] * (PAIRS // 3),
        sorted([SHORT, LONG] * (PAIRS // 2)),
        [SHORT, LONG] * (PAIRS // 2) + [SHORT],
    ],
    ids=["in twos", "in threes", "sorted", "with a short last stretch"],
)
def test_the_order_of_the_lines_does_not_mislead_the_count(tmp_path, lengths):
    planned = stock_for(prepared(tmp_path, lengths))
    assert counted_source_tokens(planned) == pytest.approx(sum(lengths), rel=0.1)


def test_a_folder_without_a_version_counts_every_nth_pair(alternating):
    saved = stock_for(alternating).planner.values()
    del saved["plan_version"]
    assert counted_source_tokens(stock_for(alternating, saved)) == pytest.approx(PAIRS * SHORT)


def test_version_1_widens_stock_on_a_smaller_corpus(tmp_path):
    data_dir = prepared(tmp_path, [44] * 10_000)  # 0.45 million target tokens, with markers.
    today, older = (stock_for(data_dir, {"plan_version": one}, minutes=600) for one in (2, 1))
    assert (today.settings.model.num_units, older.settings.model.num_units) == (128, 192)


@pytest.mark.parametrize("version", [1, 2])
def test_a_race_resumes_and_is_compared_with_its_own_plan(
    alternating, tmp_path, monkeypatch, made_up_scores, uncounted, version
):
    race = {"space": "model", "max_children": 2, "race_rounds": 1, "max_minutes": 0}
    keywords = {**race, "train_minutes": 2, "data_dir": alternating, "out_dir": tmp_path}
    with monkeypatch.context() as older_release:
        older_release.setattr(planning, "PLAN_VERSION", version)
        ranking = api.search(**keywords)
        raced = stock_for(alternating).settings.training.num_train_steps
    with contextlib.closing(sqlite3.connect(tmp_path / "study.db")) as database, database:
        database.execute("DELETE FROM settings WHERE name = 'plan_version' AND value = '1'")

    assert api.search(**keywords) == ranking
    comparison, _ = comparing.plan(NMT_NAS, NMT_NAS.read("compare", {}, study_dir=tmp_path))
    assert comparison.task.child.training.num_train_steps == raced
    trained_today = stock_for(alternating).settings.training.num_train_steps
    assert (trained_today == raced) == (version == 2)


def test_a_comparison_without_a_version_keeps_its_steps(alternating, tmp_path, monkeypatch):
    def planned():
        flags = {"preset": "stock", "train_minutes": 2, "architectures": "width_scale=2"}
        given = NMT_NAS.read("compare", flags, data_dir=alternating, out_dir=tmp_path)
        return comparing.plan(NMT_NAS, given)[0]

    today = planned().task.child
    with monkeypatch.context() as older_release:
        older_release.setattr(planning, "PLAN_VERSION", 1)
        older = planned()
        with older.claim(tmp_path):
            stored = json.loads((tmp_path / SETTINGS_FILE).read_text())
    for name in ("plan_version", "speed"):
        del stored["settings"][name]
    (tmp_path / SETTINGS_FILE).write_text(json.dumps(stored))
    assert planned().task.child == older.task.child != today
