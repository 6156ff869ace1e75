import csv
import json

import pytest

from nmt_nas.spaces.catalog import SpaceConfig
from nmt_nas.translation.model_folder import ModelFolder

SMALL = [
    *("--attention=luong", "--num_units=8", "--batch_size=16", "--num_train_steps=3"),
    *("--src_max_len=3", "--tgt_max_len=3", "--tgt_max_len_infer=3"),
]
SEARCHES = {
    "stack": [
        *("--encoder_type=gnmt", "--attention_architecture=gnmt_v2"),
        *("--copy_window=2", "--stack_output=sum", "--controller_batch_size=2"),
    ],
    "tree": [
        *("--num_layers=1", "--noinput_feeding"),
        *("--num_leaves=2", "--strategy=random", "--reward_metric=bleu"),
    ],
}


@pytest.mark.parametrize("space", SEARCHES)
def test_search_then_train_the_winner(cli, short_dev, tmp_path, space, untraced, request):
    count = 1  # A real worker traces each child, so one small one stands for all there.
    if space == "stack":
        request.getfixturevalue("in_process").size = 1
        count = 2
    study, model = tmp_path / "study", tmp_path / "model"
    flags = [f"--space={space}", *SEARCHES[space], f"--max_children={count}", "--workers=1"]
    printed = cli("search", *SMALL, *flags, f"--data_dir={short_dev.path}", f"--out_dir={study}")
    with (study / "results.csv").open() as file:
        baseline, *children = csv.DictReader(file)
    assert baseline["architecture"] == {"stack": "attention=luong", "tree": "unit_type=lstm"}[space]
    assert [(row["state"], row["steps"]) for row in children] == [("complete", "3")] * count
    assert f"[{count}/{count}, 0 min left]" in printed.err
    assert all(row["architecture"] in printed.out for row in (baseline, *children))

    assert cli("search", f"--out_dir={study}").out == printed.out
    assert (
        "--num_units=9 (saved: 8)"
        in cli("search", f"--out_dir={study}", "--num_units=9", status=2).err
    )

    winner = max(children, key=lambda row: float(row["reward"]))
    trained = json.loads(cli("train", f"--from_study={study}", f"--out_dir={model}").out)
    flag = SpaceConfig(space=space).build().flag
    assert getattr(ModelFolder.open(model).settings.model, flag) == winner["architecture"]
    # With no --full_preset the winner trains as a child did, so another process repeats its score.
    assert trained["dev_perplexity"] == pytest.approx(float(winner["perplexity"]), rel=1e-5)
