"""The flags of `python -m nmt_nas.nmt`. Quirks are numbered as in the docs."""

import dataclasses
import json

import pytest

from nmt_nas.nmt import PARSER
from nmt_nas.tutorial.config import GROUPS
from nmt_nas.tutorial.job import Job
from nmt_nas.tutorial.spelling import respell_arguments
from tests.paths import CASES, TABLES

NEW = ["--src=src", "--tgt=tgt", "--vocab_prefix=vocab", "--out_dir=nowhere"]


def parse(*arguments):
    return PARSER.keywords(respell_arguments(arguments))


def test_every_flag_is_taken_with_the_originals_default():
    ours = {field.name: field.default for group in GROUPS for field in dataclasses.fields(group)}
    theirs = json.loads((TABLES / "flag_defaults.json").read_text())
    del theirs["random_seed"]  # Unset, it is drawn at random.
    assert {name: ours[name] or None for name in theirs} == {
        n: v or None for n, v in theirs.items()
    }


def test_argparse_spellings():
    arguments = ["--residual", "--avg_ckpts", "FALSE", "--share_vocab=True", "--time_major", "true"]
    arguments += [
        "--num_unit",
        "8",
        "--forget_bias",
        "-1",
        "--subword_option",
        "",
        "--attention=luong",
    ]
    assert parse(*arguments) == {
        **{"residual": True, "avg_ckpts": False, "share_vocab": True, "time_major": True},
        **{"num_units": 8, "forget_bias": -1, "subword_option": "", "attention": "luong"},
    }
    assert parse("--attention_=gnmt") == {"attention_architecture": "gnmt"}


def test_no_flag_of_ours_spoils_an_abbreviation_of_the_originals():
    theirs = json.loads((TABLES / "flag_defaults.json").read_text())
    ours = {name for group in GROUPS for name in group.names()}
    for name in theirs:
        prefixes = (name[:end] for end in range(1, len(name)))
        for prefix in prefixes:
            if sum(other.startswith(prefix) for other in theirs) == 1 and prefix not in ours:
                assert respell_arguments([f"--{prefix}=true"]) == [f"--{name}=true"]


@pytest.mark.parametrize("name", sorted(path.parent.name for path in CASES.glob("*/hparams")))
def test_the_originals_flags_give_its_hparams(name, tmp_path, monkeypatch):
    monkeypatch.chdir(CASES / name)
    flags = json.loads((CASES / name / "expected.json").read_text())["flags"]
    job = Job.resolve([], parse(*flags, f"--out_dir={tmp_path}"))
    ours, theirs = (
        job.hparams(job.folder.sides),
        json.loads((CASES / name / "hparams").read_text()),
    )
    for key in ("out_dir", "best_bleu_dir", "random_seed"):
        del theirs[key]
    assert {key: ours[key] for key in theirs} == theirs


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        pytest.param(["--use_char_encode=true"], "no layer that embeds characters", id="quirk_9"),
        pytest.param(
            ["--num_decoder_layers=3"], "unequal depths and no --attention", id="quirk_13"
        ),
        pytest.param(["--num_untis=3"], "Did you mean --num_units", id="quirk_14_misspelt"),
        pytest.param(["--residual=1"], "write true or false", id="quirk_14_boolean"),
        pytest.param(["--hparams_path=absent.json"], "Cannot read absent.json", id="quirk_14_file"),
        pytest.param(
            [f"--out_dir={CASES / 'gru'}", "--num_units=9"],
            "do not fit --num_units=9",
            id="quirk_14_changed",
        ),
        ([f"--hparams_path={TABLES / 'pipeline.json'}"], "'vocab' is not a setting"),
        ([f"--hparams_path={CASES / 'corpus' / 'dev.src'}"], "not a JSON object"),
        (["--num=3"], "could be any of"),
        (["--metrics=bleu,meteor"], "must list some of"),
        (["--inference_input_file=x"], "Missing --inference_output_file"),
        (["--num_workers=2"], "set TF_CONFIG"),
        ([], "Missing --train_prefix, --dev_prefix"),
    ],
)
def test_what_cannot_work_is_explained(nmt, flags, message):
    assert message in nmt(*NEW, *flags, status=2).err


def test_quirk_14_flags_without_effect_warn_once(nmt):
    errors = nmt(*NEW, "--max_train=5", "--scope=x", status=2).err
    assert [
        errors.count(f"warning: --{name} has no effect") for name in ("max_train", "scope")
    ] == [1, 1]


def test_quirk_11_a_decay_period_of_zero_halves_every_step():
    training = Job.resolve(
        [], parse(*NEW, "--decay_scheme=luong10", "--num_train_steps=10")
    ).settings.training
    assert [training.rate_at(step) for step in range(4, 8)] == [1, 1, 0.5, 0.25]


def test_saved_settings_hold_unless_overridden():
    flags = [f"--out_dir={CASES / 'no_attention'}", "--num_units=8"]
    assert Job.resolve([], parse(*flags)).settings.batches.batch_size == 16
    fresh = Job.resolve([], parse(*NEW, *flags, "--override_loaded_hparams"))
    assert fresh.settings.batches.batch_size == 128
