import contextlib
import io
import json
import os
import re
import resource
import shutil

import numpy as np
import pytest
import tensorflow as tf

from nmt_nas.__main__ import main
from nmt_nas.seq2seq.translator import Translator
from nmt_nas.training import checkpoints
from nmt_nas.translation.model_folder import ModelFolder
from tests.paths import CASES

CORPUS = CASES / "corpus"
SMALL = [
    *("--num_units=32", "--num_layers=1", "--attention=luong", "--init_weight=0.3"),
    *("--optimizer=adam", "--learning_rate=0.02", "--batch_size=32", "--dropout=0.1"),
]


@pytest.fixture(scope="module")
def model_dir(tiny_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "model"
    flags = [f"--data_dir={tiny_data.path}", f"--out_dir={folder}", "--steps_per_checkpoint=150"]
    assert main(["train", *SMALL, *flags, "--num_train_steps=320", "--num_keep_ckpts=2"]) == 0
    return folder


def test_the_folder_has_checkpoints_and_tensorboard_logs(model_dir):
    names = [prefix.name for prefix in checkpoints.list_checkpoints(model_dir)]
    assert names == ["translate.ckpt-300", "translate.ckpt-320"]
    (events,) = (model_dir / "train_log").iterdir()
    tags = {
        v.tag for e in tf.compat.v1.train.summary_iterator(str(events)) for v in e.summary.value
    }
    assert {"lr", "train_loss", "grad_norm", "train_ppl", "dev_perplexity", "dev_bleu"} <= tags


def test_a_resumed_run_equals_an_unbroken_one(cli, model_dir, tiny_data, tmp_path):
    folder = shutil.copytree(model_dir, tmp_path / "moved [1]")
    os.truncate(folder / "translate.ckpt-320.data-00000-of-00001", 1000)
    assert (
        "320 is missing or damaged. Using"
        in cli("translate", f"--model_dir={folder}", "--input_file=/dev/null").err
    )
    printed = cli("train", f"--out_dir={folder}", "--steps_per_stats=7")
    assert "apart from defaults: --num_layers=1 --attention=luong" in printed.err
    assert re.search(r"^step 315 lr .* \| 98%, \d+ s left$", printed.err, re.MULTILINE)
    assert "Resuming from step 300" in printed.err
    assert "--steps_per_stats=7 (saved: 100)" in printed.err
    assert json.loads(printed.out)["dev_bleu"] > 30
    np.testing.assert_equal(
        *(checkpoints.read(f / "translate.ckpt-320") for f in (folder, model_dir))
    )


def test_a_resume_with_other_shapes_or_data_is_refused(cli, model_dir, tiny_data, tmp_path):
    before = (model_dir / "model.json").read_text()
    train = ["train", f"--out_dir={model_dir}"]
    assert (
        "--num_units=9 (saved: 32)"
        in cli(*train, f"--data_dir={tiny_data.path}", "--num_units=9", status=2).err
    )
    changed = shutil.copytree(tiny_data.path, tmp_path / "data")
    shutil.copy(changed / "dev.src", changed / "train.src")
    assert "other data" in cli(*train, f"--data_dir={changed}", status=2).err
    assert (model_dir / "model.json").read_text() == before


def test_divergence_exits_1_and_saves_nothing(cli, tiny_data, tmp_path, untraced):
    flags = [
        "--num_layers=1",
        "--learning_rate=1e38",
        "--max_gradient_norm=1e30",
        "--num_train_steps=9",
    ]
    printed = cli(
        "train", f"--data_dir={tiny_data.path}", f"--out_dir={tmp_path}", *flags, status=1
    )
    assert "diverged at step" in printed.err
    assert not checkpoints.list_checkpoints(tmp_path)


def test_translate_gives_a_line_for_each_line(cli, model_dir, monkeypatch, tmp_path):
    sources = (CORPUS / "dev.src").read_text().splitlines()
    expected = Translator(model_dir, infer_batch_size=1).translate(sources)
    assert all(expected) and len(set(expected)) == len(sources)

    text = "\r\n".join([sources[0], "", " ", *sources[1:]])
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-8-sig"))))
    assert cli("translate", f"--model_dir={model_dir}").out.splitlines() == [
        expected[0],
        "",
        "",
        *expected[1:],
    ]

    files = [f"--input_file={CORPUS / 'dev.src'}", f"--model_dir={model_dir}"]
    beam = ["--infer_mode=beam_search", "--beam_width=3"]
    cli("translate", *files, *beam, f"--output_file={tmp_path / 'out'}")
    reference = f"--reference_file={CORPUS / 'dev.tgt'}"
    from_file = cli("evaluate", f"--predictions_file={tmp_path / 'out'}", "--tokenized", reference)
    from_model = json.loads(cli("evaluate", *files, "--beam=3", reference).out)
    assert from_model.pop("perplexity") > 1 > from_model.pop("bits_per_character")
    assert from_model == json.loads(from_file.out)
    assert json.loads(from_file.out)["tokenized_bleu"] > 30


def test_bad_input_leaves_the_output_file_as_it_was(cli, model_dir, tmp_path):
    source, output = tmp_path / "in", tmp_path / "out"
    source.write_text("a\n" + "a " * 2001)
    output.write_text("precious")
    flags = ["translate", f"--model_dir={model_dir}", f"--input_file={source}"]
    assert "line 2 has 2001 tokens" in cli(*flags, f"--output_file={output}", status=2).err
    assert "would overwrite" in cli(*flags, f"--output_file={source}", status=2).err
    assert output.read_text() == "precious"
    own = f"--output_file={model_dir}/vocab.src"
    assert "a file of --model_dir" in cli(*flags, own, status=2).err


def test_a_folder_with_no_whole_checkpoint_is_explained(cli, model_dir, tmp_path):
    for path in shutil.copytree(model_dir, tmp_path / "model").glob("*.index"):
        os.truncate(path, 10)
    assert (
        "320 is missing or damaged"
        in cli("translate", f"--model_dir={tmp_path}/model", status=2).err
    )


@contextlib.contextmanager
def full_disk():
    """No file can grow past 50 kB."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_an_export_on_a_full_disk_is_explained_and_leaves_nothing(cli, model_dir, tmp_path):
    with full_disk():
        printed = cli("export", f"--model_dir={model_dir}", f"--export_dir={tmp_path}", status=1)
    assert "Cannot write the export" in printed.err and "File too large" in printed.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("trouble", ["overflow", "no room"])
def test_trouble_keeps_the_last_good_checkpoint(
    cli, model_dir, tiny_data, tmp_path, trouble, untraced
):
    folder = shutil.copytree(model_dir, tmp_path / "model")
    train = [
        "train",
        f"--data_dir={tiny_data.path}",
        f"--out_dir={folder}",
        "--num_train_steps=323",
    ]
    train += ["--tgt_max_len_infer=1", "--src_max_len=3", "--tgt_max_len=3"]
    if trouble == "overflow":
        printed = cli(*train, "--learning_rate=1e37", status=1)
    else:
        with full_disk():
            printed = cli(*train, status=1)
    assert "The checkpoint of step 320 is kept" in printed.err
    assert ("Try a lower --learning_rate" if trouble == "overflow" else "Make room") in printed.err
    assert "Resuming from step 320" in cli(*train, "--learning_rate=0.01").err
    assert not list(folder.glob("*tempstate*"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("vocab.tgt", "<unk>\n<s>\n</s>\na\n", "vocab.tgt is damaged, or is not the one"),
        ("model.json", '{"format_version": 1}', "is damaged: it lacks"),
        ("vectors.src.npy", "cos\nsystem\n(S'false'\ntR.", "vectors.src.npy is damaged"),
        ("model.json", '{"format_version": 3}', "format version 3"),
        ("model.json", "{", "is damaged"),
    ],
)
def test_a_damaged_folder_is_explained(cli, model_dir, tmp_path, name, content, message):
    folder = shutil.copytree(model_dir, tmp_path / "model")
    (folder / name).write_text(content)
    assert message in cli("translate", f"--model_dir={folder}", status=2).err


def test_early_stopping_keeps_the_best_and_survives_a_resume(cli, tiny_data, tmp_path):
    # The rate rises until it spoils the weights.
    flags = [*SMALL, f"--data_dir={tiny_data.path}", f"--out_dir={tmp_path}", "--noinput_feeding"]
    flags += ["--learning_rate=1", "--warmup_steps=30", "--steps_per_checkpoint=3"]
    printed = cli("train", *flags, "--early_stopping_patience=2")
    scores = [float(s) for s in re.findall(r"saved; dev perplexity ([\d.]+)", printed.err)]
    assert 0 < scores.index(min(scores)) == len(scores) - 3
    result = json.loads(printed.out)
    assert result["steps"] == 3 * len(scores) - 6
    assert round(result["dev_perplexity"], 2) == min(scores)
    assert checkpoints.for_decoding(tmp_path, ModelFolder.open(tmp_path).settings.training) == [
        tmp_path / "best" / f"translate.ckpt-{result['steps']}"
    ]
    again = cli("train", *flags)
    assert again.out == printed.out
    assert "saved; dev" not in again.err


def test_fine_tuning_scores_the_parent_and_says_when_it_is_not_beaten(
    cli, model_dir, tiny_data, tmp_path, untraced
):
    flags = [f"--data_dir={tiny_data.path}", f"--init_from={model_dir}", "--num_train_steps=1"]
    flags += ["--batch_size=2", "--weight_decay=45"]  # One step all but erases the weights.
    flags += ["--tgt_max_len_infer=12"]
    printed = cli("train", *flags, f"--out_dir={tmp_path}/worse")
    assert "again at the parent's peak rate, 0.02" in printed.err
    assert "warning: The model is worse than its parent" in printed.err
    worse = json.loads(printed.out)
    assert worse["parent_dev_bleu"] > 30, "the parent's weights, before a fresh schedule"
    assert worse["dev_perplexity"] > worse["parent_dev_perplexity"]

    flags += ["--learning_rate=0.02", "--early_stopping_patience=1"]
    printed = cli("train", *flags, f"--out_dir={tmp_path}/kept")
    assert "the best model is the parent" in printed.err and "peak rate" not in printed.err
    kept = json.loads(printed.out)
    assert (kept["steps"], kept["dev_perplexity"]) == (0, worse["parent_dev_perplexity"])


def test_text_that_the_model_will_not_see_gets_a_warning(cli, tiny_data, tmp_path, untraced):
    flags = [f"--data_dir={tiny_data.path}", "--num_layers=1", "--num_train_steps=1"]
    flags += ["--tgt_max_len_infer=1", "--batch_size=12", "--tgt_max_len=6", "--vocab_limit=4"]
    log = cli("train", *flags, f"--out_dir={tmp_path}").err
    lengths = [len(target.split()) for _, target in tiny_data.pairs("train")]
    share = 100 * sum(length > 6 for length in lengths) / len(lengths)
    assert f"warning: {share:g}% of the training targets are cut at --tgt_max_len=6" in log
    assert "sources are cut" not in log
    assert re.search(r"warning: \d\d% of the training sources' tokens are <unk>", log)


def test_a_swapped_vocabulary_is_refused(cli, model_dir, tmp_path):
    path = shutil.copytree(model_dir, tmp_path / "model") / "vocab.src"
    tokens = path.read_text().split()
    path.write_text("\n".join([*tokens[:3], *reversed(tokens[3:]), ""]))
    assert (
        "vocab.src is damaged, or" in cli("translate", f"--model_dir={path.parent}", status=2).err
    )
    path.write_bytes("\r\n".join([*tokens, ""]).encode("utf-8-sig"))
    cli("translate", f"--model_dir={path.parent}", "--input_file=/dev/null")


def test_a_raw_subword_model_with_vectors_needs_only_its_own_folder(cli, tmp_path):
    data, model = tmp_path / "data", tmp_path / "model"
    prefixes = [f"--{split}_prefix={CORPUS / split}" for split in ("train", "dev")]
    prepare = ["prepare", "--src=src", "--tgt=tgt", "--subword_option=bpe", *prefixes]
    cli(*prepare, f"--data_dir={data}", "--vocab_size=20")
    tokens = (data / "vocab.src").read_text().split()
    vectors = np.random.default_rng(0).normal(size=(len(tokens), 6))
    (data / "embed.src").write_text(
        "".join(f"{t} {' '.join(map(str, v))}\n" for t, v in zip(tokens, vectors, strict=True))
    )
    flags = [f"--embed_prefix={data / 'embed'}", "--share_vocab", "--num_train_steps=40"]
    flags += ["--noinput_feeding"]
    trained = json.loads(
        cli("train", *SMALL, f"--data_dir={data}", f"--out_dir={model}", *flags).out
    )
    shutil.rmtree(data)
    lines = cli("translate", f"--model_dir={model}", f"--input_file={CORPUS / 'dev.src'}").out
    assert len(lines.splitlines()) == 12
    assert lines.split() and "@@" not in lines

    # New data with other merges is split again with the model's own.
    cli(*prepare, f"--data_dir={data}", "--vocab_size=5")
    flags = [f"--data_dir={data}", f"--out_dir={tmp_path / 'tuned'}", f"--init_from={model}"]
    tuned = json.loads(cli("train", *flags, "--num_train_steps=1", "--learning_rate=1e-9").out)
    for name in ("perplexity", "bleu", "sacrebleu", "bits_per_character"):
        assert tuned[f"parent_dev_{name}"] == trained[f"dev_{name}"]
        assert tuned[f"dev_{name}"] == pytest.approx(trained[f"dev_{name}"])
    assert (tuned["steps"], tuned["parameters"]) == (1, trained["parameters"])
    assert (tmp_path / "tuned" / "bpe.codes").read_bytes() == (model / "bpe.codes").read_bytes()
