import json
import subprocess
import sys

import numpy as np
import pytest

from nmt_nas.api import NMT_NAS
from nmt_nas.errors import InputError
from nmt_nas.models.gnmt.settings import GnmtSettings
from nmt_nas.tutorial.folder import respell
from tests.paths import TABLES

PARSER = NMT_NAS.parser("train")


def settings(*arguments):
    return GnmtSettings.from_values(*PARSER.read(PARSER.keywords(arguments)).layers)


@pytest.mark.parametrize("preset", ["iwslt15", "wmt16", "wmt16_gnmt_4_layer", "wmt16_gnmt_8_layer"])
def test_the_tutorials_presets_are_its_hparams_files(preset):
    table = json.loads((TABLES / "standard_hparams.json").read_text())
    ours = settings(f"--preset={preset}")
    depths = [f"--num_{side}_layers={ours.model.num_layers}" for side in ("encoder", "decoder")]
    theirs = GnmtSettings.from_values(respell(table["common_to_all"] | table[preset]))
    assert settings(f"--preset={preset}", *depths, "--num_layers=2") == theirs


def test_a_flag_beats_a_flagfile_beats_a_preset_in_any_order(tmp_path):
    path = tmp_path / "my.flags"
    lines = ["# Mine", "", "  --num_units=7 ", "--dropout=0.5", "--optimizer=SGD", "--patience=3"]
    path.write_bytes("\r\n".join([*lines, "", ""]).encode("utf-8-sig"))
    found = settings("--num_units", "5", f"--flagfile={path}", "--preset=Multi30k")
    assert (found.model.num_units, found.model.dropout) == (5, 0.5)
    assert (found.training.optimizer, found.training.learning_rate) == ("sgd", 0.002)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--data_dir=d --residual", "more than one flag"),
        ("--data_dir=d  # note", "a comment after its flag"),
        ("--data_dir=d \\", "ends in a backslash"),
        ('--data_dir="d"', "has quotes"),
        ("--data_dir= d", "a space beside"),
    ],
)
def test_a_line_written_as_for_a_shell_is_named(tmp_path, line, message):
    (tmp_path / "my.flags").write_text(f"--out_dir=C#/my folder\n{line}\n")
    with pytest.raises(InputError, match=f"my.flags, line 2: .*{message}"):
        settings(f"--flagfile={tmp_path}/my.flags")


def test_keywords_are_taken_as_their_flags_would_be(tmp_path):
    keywords = {"data_dir": tmp_path, "from_study": None, "num_units": "8", "dropout": 0}
    keywords |= {"residual": "false", "num_layers": np.int64(3), "preset": None}
    assert PARSER.read(keywords).layers == [
        {
            "data_dir": str(tmp_path),
            "num_units": 8,
            "dropout": 0,
            "residual": False,
            "num_layers": 3,
        }
    ]
    for mistake, message in [
        ({"num_unit": 8}, "Did you mean --num_units"),
        ({"num_units": 8.5}, "--num_units=8.5 is not a whole number"),
        ({"data_dir": ["a", "b"]}, "takes one value, not a list"),
    ]:
        with pytest.raises(InputError, match=message):
            PARSER.read(mistake)


def test_a_flagfile_error_names_its_line(tmp_path):
    path = tmp_path / "my.flags"
    path.write_text("--dropout=0\n--num_unit=7\n")
    with pytest.raises(
        InputError, match="my.flags, line 2: Unknown flag --num_unit. Did you mean --num_units"
    ):
        settings(f"--flagfile={path}")
    path.write_text(f"--flagfile={path}")
    with pytest.raises(InputError, match="includes itself"):
        settings(f"--flagfile={path}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit"], "Unknown command 'fit'"),
        (["train", "--num_units=many"], "--num_units=many"),
        (["train", "--max_children=3"], "Unknown flag --max_children"),
        (["train", "--preset=nope"], "Presets: iwslt15,"),
        (["train", "stray"], "Unexpected argument 'stray'"),
        (["train"], "Missing --data_dir, --out_dir"),
        (["train", "--data_dir=nowhere", "--out_dir=nowhere"], "not a data folder"),
        (["train", "--from_study=nowhere"], "not a study"),
        (["translate", "--model_dir=nowhere"], "not a model folder"),
        (["describe"], "Give --blocks, --cell"),
        (["describe", "--attention_program=mul,tahn"], "position 2 is 'tahn'"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(cli, arguments, message):
    printed = cli(*arguments, status=2)
    assert message in printed.err
    assert (printed.err.count("\n"), printed.out) == (1, "")


def test_import_help_and_flag_errors_load_no_tensorflow():
    script = """
import sys
from nmt_nas.__main__ import COMMANDS, main
assert main(["--help"]) == 0
for command in COMMANDS:
    assert main([command.name, "--help"]) == main([command.name, "--helpfull"]) == 0
    assert main([command.name, "--nonsense"]) == 2
for name in ("train", "search"):
    assert main([name, "--data_dir=x", "--out_dir=y", "--cell=add_tanh"]) == 2
from nmt_nas import nmt
assert nmt.main(["--help"]) == 0
assert nmt.main(["--out_dir=x", "--num_units=0"]) == 2
assert "tensorflow" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "--max_children" in result.stdout
