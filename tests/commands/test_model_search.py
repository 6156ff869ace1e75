"""--space=model and `auto`, with real models."""

import contextlib
import csv
import json
import math
import shlex
import sqlite3

import pytest

from nmt_nas import api
from nmt_nas.api import comparing, planning, searching
from nmt_nas.api.automatic import examining, splitting
from nmt_nas.api.planner import Planner
from nmt_nas.api.suggestions import Suggestions
from nmt_nas.limits import Limits
from nmt_nas.models.blocks.ctranslate2_form import obstacle
from nmt_nas.search.standings import Standings
from nmt_nas.search.store import Store
from nmt_nas.text.vocabulary import SPECIAL_TOKENS
from nmt_nas.training.trainer import Trainer
from nmt_nas.translation.data import ModelData
from nmt_nas.translation.model_folder import ModelFolder
from nmt_nas.translation.search_task import TranslationTask
from tests.paths import CASES

CORPUS = CASES / "corpus"
FILES = ["--src=src", "--tgt=tgt", f"--train_prefix={CORPUS}/train"]


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pieces")
    files = {"train_prefix": CORPUS / "train", "dev_size": 3, "test_size": 3}
    api.prepare(data_dir=folder, src="src", tgt="tgt", subword_option="spm", vocab_size=60, **files)
    return folder


def planner_for(data_dir, **flags):
    layers = api.NMT_NAS.read("search", {"preset": "stock", **flags}).layers
    return planning.plan(api.NMT_NAS, layers, data_dir, for_search=True).planner


def test_the_last_rounds_child_is_the_model_that_train_makes(
    cli, pieces, tmp_path, in_process, known_speed, untraced
):
    study = tmp_path / "study"
    small = [
        "--encoder_layer=conv",
        "--decoder_layer=cross",
        "--tgt_max_len_infer=3",
        "--src_max_len=4",
    ]
    race = ["--race_rounds=2", "--max_children=1", "--race_seeds=1", "--num_train_steps=3"]
    no_variants = "--keep_fixed=dropout_scale,decoder_scale,width_scale,split_vocab,qk_norm"
    space = ["--vary=vocab_scale=0.7", no_variants]
    places = [f"--data_dir={pieces}", f"--out_dir={study}"]
    printed = cli("search", "--space=model", *small, *race, *space, *places)
    assert cli("search", f"--out_dir={study}").out == printed.out
    with Store(study) as store:
        standings = Standings(store)
        (child,) = standings.children
        heat = store.records.heats(1)[child.run.id, child.run.seed]
    assert [ranked[0].steps for ranked in standings.by_stage] == [1, 3]

    model = tmp_path / "model"
    train = ["train", f"--from_study={study}", f"--child={child.run.id}", f"--out_dir={model}"]
    trained = json.loads(cli(*train).out)
    expected = heat.scores["bits_per_character"]
    assert trained["dev_bits_per_character"] == pytest.approx(expected, rel=1e-5)
    assert trained["parameters"] == child.footprint.parameters

    sizes = [len((folder / "vocab.tgt").read_text().splitlines()) for folder in (model, pieces)]
    assert sizes[0] - 256 == pytest.approx(0.7 * (sizes[1] - 256), abs=3)
    tokenizer = ModelFolder.open(model).tokenizer()
    line = (CORPUS / "dev.src").read_text().splitlines()[0]
    assert set(tokenizer.encode(line)) <= set((model / "vocab.src").read_text().splitlines())
    assert tokenizer.decode(tokenizer.encode(line)) == line

    rows = api.compare(study_dir=study, child=child.run.id, seeds=1)
    assert [row.metric for row in rows[::2]] == ["sacrebleu", "bits_per_character"]
    assert [row.architecture for row in rows[:2]] == ["stock", child.run.architecture]
    assert "On 1 fresh seed of 3 steps" in cli("search", f"--out_dir={study}").err


def test_children_have_equal_cost_and_a_short_round_scales_them_down(pieces, known_speed):
    planner = planner_for(pieces, train_minutes=5)
    seconds = []
    steps = []
    for candidate in ({"width_scale": 0.5}, {}, {"cross_program": "add,tanh"}):
        settings = planner.settings_for(candidate)
        steps.append(settings.training.num_train_steps)
        estimate = planner.estimator.estimate(settings)
        seconds.append(estimate.seconds(steps[-1], settings.training.steps_per_checkpoint))
    assert steps == sorted(set(steps), reverse=True)
    assert seconds == pytest.approx([300] * 3, rel=0.01)

    short, full = (planner.settings_for({"width_scale": 1.5}, share) for share in (1 / 81, 1))
    assert (short.model.num_units, full.model.num_units) == (96, 144)
    assert short.training.learning_rate > full.training.learning_rate


@pytest.mark.parametrize("scale", [1.0, 0.7])
def test_split_vocabularies_hold_just_their_own_sides_tokens(pieces, known_speed, scale):
    planner = planner_for(pieces)
    shared, split = (
        planner.settings_for({"vocab_scale": scale, "split_vocab": on}) for on in (False, True)
    )
    folder = planner.estimator.folder
    data = ModelData(folder, split.data_request)
    for side, lines in enumerate(zip(*folder.raw_pairs("train"), strict=True)):
        used = {token for line in lines for token in data.tokenizer.encode(line, side)}
        assert set(data.sides[side].vocabulary.tokens) == {*used, *SPECIAL_TOKENS}
    assert shared.model.share_vocab and not split.model.share_vocab
    assert planner.footprint({"split_vocab": True}).latency_ms < planner.footprint({}).latency_ms


def test_stock_takes_the_largest_size_within_the_limits(cli, pieces, known_speed):
    free = planner_for(pieces).footprint({})
    for name, field in (("max_parameters", "parameters"), ("max_latency_ms", "latency_ms")):
        most = getattr(free, field)
        assert planner_for(pieces, **{name: most}).footprint({}) == free
        limit = type(most)(0.99 * most)
        assert getattr(planner_for(pieces, **{name: limit}).footprint({}), field) <= limit
    describe = ["describe", f"--data_dir={pieces}", "--max_parameters=100"]
    assert "no model within the limits" in cli(*describe, "--preset=stock", status=2).err
    assert "needs --preset=stock" in cli(*describe, "--blocks=self/cross", status=2).err


def test_a_race_repeats_from_its_report_and_keeps_what_the_user_fixed(
    cli, pieces, tmp_path, made_up_scores, uncounted, known_speed
):
    flags = ["--space=model", "--heads=2", "--vary=weight_decay=0:1", "--max_children=9"]
    cli("search", *flags, "--train_minutes=2", f"--data_dir={pieces}", f"--out_dir={tmp_path}/a")
    assert not any("heads" in job.candidate for job in made_up_scores.jobs)
    repeat = shlex.split(Suggestions(api.NMT_NAS, tmp_path / "a").repeat())
    cli(*repeat[1:], f"--out_dir={tmp_path}/b")
    assert (tmp_path / "a/front.csv").read_text() == (tmp_path / "b/front.csv").read_text()

    # On a slower machine, `compare` still trains the models of the race.
    raced = planner_for(pieces, train_minutes=2, heads=2)
    known_speed["speed"] = type(known_speed["speed"])(1e-9, 1e-9, 1e-5, 1e-3, 1)
    given = api.NMT_NAS.read("compare", {}, study_dir=tmp_path / "a")
    comparison, _ = comparing.plan(api.NMT_NAS, given)
    winner = comparison.entrants[1].candidate
    expected = raced.settings_for(winner)
    assert comparison.task.settings_for(winner, expected.training.random_seed) == expected


def test_a_race_resumes_with_its_own_space_and_strategy(
    cli, pieces, tmp_path, made_up_scores, uncounted
):
    flags = ["--preset=stock_search", "--race_rounds=2", "--max_children=1"]
    flags += ["--keep_fixed=vocab_scale", f"--data_dir={pieces}", f"--out_dir={tmp_path}"]
    older = ["--space_version=1", "--strategy=evolution", "--nocap_dropout"]
    older += ["--race_size_bonus=0", "--race_size_bonus_rounds=0"]
    first = cli("search", *flags, *older, "--heads=2")
    with contextlib.closing(sqlite3.connect(tmp_path / "study.db")) as database, database:
        database.execute("DELETE FROM settings WHERE name = 'cap_dropout' OR name LIKE '%bonus%'")
    assert "(saved: False)" in cli("search", *flags, "--cap_dropout", status=2).err
    assert cli("search", *flags).out == cli("search", *flags, "--heads=2").out == first.out
    newer = ["--space_version=2", "--strategy=tpe"]
    for flag in (*newer, "--race_size_bonus=0.4", "--race_size_bonus_rounds=1"):
        assert flag in cli("search", *flags, flag, status=2).err
    refused = cli("search", *flags, "--keep_fixed=qk_norm", status=2)
    assert "--keep_fixed=cap_dropout,heads,qk_norm (saved: " in refused.err


def test_a_loser_is_not_recommended(cli, short_dev, tmp_path, in_process, monkeypatch, untraced):
    def train(_, job):
        return api.Outcome("complete", 1, 11, {"perplexity": 5 + job.candidate["dropout"]})

    monkeypatch.setattr(TranslationTask, "train", train)
    small = ["--num_units=4", "--num_train_steps=1", "--dropout=0", "--tgt_max_len_infer=2"]
    space = ["--space=none", "--vary=dropout=0.1:0.4", "--strategy=tpe", "--max_children=3"]
    printed = cli(
        "search", *small, *space, f"--data_dir={short_dev.path}", f"--out_dir={tmp_path}/s"
    )
    with (tmp_path / "s/results.csv").open() as file:
        assert len(list(csv.DictReader(file))) == 4
    assert "No child beat the baseline" in printed.err and "Keep the baseline." in printed.err
    assert "with 20 models of 1 step" in printed.err and "  dropout=0." in printed.out

    suggested = shlex.split(printed.err.splitlines()[-1])
    cli(*suggested[1:], f"--out_dir={tmp_path}/baseline")
    assert ModelFolder.open(tmp_path / "baseline").settings.model.dropout == 0
    warned = cli("train", f"--from_study={tmp_path}/s", f"--out_dir={tmp_path}/loser")
    assert "warning: No child beat the baseline" in warned.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--space=model", "--reward_metric=perplexity"], "does not compare across vocabularies"),
        (["--space=model", "--max_minutes=1"], "the smallest such race takes"),
        (["--space=model", "--keep_fixed=head"], "not a setting"),
        (["--max_latency_ms=5"], "needs a block model"),
        (["--vary=drop_out=0:0.3"], "Did you mean dropout?"),
        (["--width_scale=2"], "Add --preset=stock"),
        (["--race_rounds=2", "--max_minutes=5"], "needs --train_minutes"),
    ],
)
def test_a_search_that_cannot_work_says_why(cli, pieces, tmp_path, known_speed, flags, message):
    places = [f"--data_dir={pieces}", f"--out_dir={tmp_path}/study"]
    assert message in cli("search", *flags, *places, status=2).err


def test_a_new_study_can_count_in_the_minutes_of_another_machine(
    pieces, tmp_path, made_up_scores, uncounted, known_speed
):
    def search(name, like=None):
        race = {"max_children": 2, "race_rounds": 1, "max_minutes": 0, "train_minutes": 1}
        keywords = {"space": "model", **race, "data_dir": pieces, "out_dir": tmp_path / name}
        searching.search(api.NMT_NAS, api.NMT_NAS.read("search", keywords), like)
        with Store(tmp_path / name) as store:
            return store.settings()

    first = search("first")
    known_speed["speed"] = known_speed["speed"].slower(0.5)
    assert search("alike", first)["num_train_steps"] == first["num_train_steps"]
    assert search("own")["num_train_steps"] != first["num_train_steps"]


def test_auto_searches_only_with_the_time_that_training_cannot_use(pieces, known_speed):
    short, middling, long = (splitting.split_time(pieces, Limits(), m) for m in (0.4, 3, 120))
    assert not short.search_minutes and "more training pays" in short.reason
    assert not middling.search_minutes and "smallest useful one needs" in middling.reason
    assert long.search_minutes > 20 * long.train_minutes
    assert sum(long[:3]) == pytest.approx(120, abs=0.01)


@pytest.fixture
def two_steps(monkeypatch, known_speed, untraced):
    """Every model makes two steps, whatever its time would allow."""
    monkeypatch.setattr(Planner, "_steps_within", lambda *_: 2)
    monkeypatch.setattr(splitting, "_passes", lambda _, minutes: 100 * minutes)


def test_auto_resumes_and_leaves_a_model_an_export_and_a_report(
    cli, tmp_path, made_up_scores, uncounted, two_steps, in_process, monkeypatch
):
    out = tmp_path / "out"
    command = ["auto", *FILES, "--dev_size=2", "--max_minutes=5", f"--out_dir={out}"]
    made_up_scores.gains = {}
    monkeypatch.setattr(examining, "_TIMED_SENTENCES", 1)
    exports = []  # Tracing one is slow, and the tutorial's test serves a real one.
    monkeypatch.setattr(type(api.MODELS), "export", lambda _, **flags: exports.append(flags))
    in_process.results_left = 5
    assert "To go on" in cli(*command, status=130).err
    in_process.results_left = 1000
    printed = cli("auto", f"--out_dir={out}")
    assert "the search added nothing" in printed.out and "10 test sentences" in printed.out
    assert [flags["export_dir"] for flags in exports] == [out / "export"]
    page = (out / "report.html").read_text()
    assert page.index("the search added nothing") < page.index("The race")
    assert "&lt;b&gt;ein" in page

    data = [f"--reference_file={out}/data/raw.test.tgt", f"--predictions_file={out}/test.tgt"]
    scores = json.loads(cli("evaluate", *data).out)
    monkeypatch.setattr(api.MODELS.__class__, "train", None)  # Nothing is trained again.
    built = api.auto(out_dir=out)
    assert (built.bleu, built.chrf) == (scores["bleu"], scores["chrf"])
    assert cli(*command).out == printed.out == f"{built.text}\n"
    assert "--max_minutes=8.0 (saved: 5.0)" in cli(*command, "--max_minutes=8", status=2).err


def test_after_a_divergence_auto_gives_a_command_with_half_the_rate(
    cli, tmp_path, two_steps, monkeypatch
):
    monkeypatch.setattr(splitting, "USEFUL_PASSES", math.inf)
    monkeypatch.setattr(Trainer, "_make_step", lambda *_: [9.0, 3.0, 3.0, 6.0, math.nan])
    out = tmp_path / "my models"
    limit = "--max_parameters=50000"
    printed = cli("auto", *FILES, "--max_minutes=5", limit, f"--out_dir={out}", status=1)
    assert "diverged at step 1" in printed.err

    _, *command = shlex.split(printed.err.splitlines()[-1])
    cli(*command, f"--out_dir={tmp_path}/again", status=1)
    first, again = (ModelFolder.open(path).settings for path in (out / "model", tmp_path / "again"))
    halved = {"learning_rate": first.training.learning_rate / 2}
    assert again.values() == first.values() | halved


def test_auto_recovers_from_bad_input_in_the_same_folder(cli, tmp_path, known_speed):
    out = f"--out_dir={tmp_path}"
    assert "Missing --src" in cli("auto", out, status=2).err
    assert "nowhere.src" in cli("auto", *FILES, "--train_prefix=nowhere", out, status=2).err
    for minutes in (0.01, 0.02):
        printed = cli("auto", *FILES, f"--max_minutes={minutes}", out, status=2)
        assert "leaves no time to train" in printed.err


def test_a_search_for_an_engine_proposes_only_what_it_can_run(
    cli, pieces, tmp_path, made_up_scores
):
    race = ["--race_rounds=2", "--max_children=6", "--race_seeds=1", "--max_minutes=0"]
    flags = ["--space=model", "--engine=ctranslate2", "--keep_fixed=vocab_scale", *race]
    cli("search", *flags, f"--data_dir={pieces}", f"--out_dir={tmp_path}")
    with Store(tmp_path) as store:
        standings = Standings(store)
        assert all(run.is_complete for run in store.runs()) and len(standings.children) >= 6
    for_engine = planner_for(pieces, train_minutes=4, engine="ctranslate2")
    for child in standings.children:
        assert obstacle(for_engine.settings_for(child.run.candidate).model) == ""

    plain = {"encoder_layer": "self+ffn", "decoder_layer": "self+cross+ffn", "qk_norm": False}
    in_tensorflow = planner_for(pieces, train_minutes=4, **plain).footprint({})
    assert in_tensorflow.parameters == standings.baseline.footprint.parameters
    assert standings.baseline.latency_ms < in_tensorflow.latency_ms / 2
    assert "`rnn`" in Limits().excess(for_engine.footprint({"decoder_layer": "rnn+cross+ffn"}))
    train = ["train", "--preset=stock", "--engine=ctranslate2", "--qk_norm", "--out_dir=unused"]
    assert "--noqk_norm" in cli(*train, f"--data_dir={pieces}", status=2).err
