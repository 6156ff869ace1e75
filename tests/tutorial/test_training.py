"""`python -m nmt_nas.nmt`, training. Quirks are numbered as in the docs."""

import contextlib
import io
import json
import re
import shutil

import numpy as np
import pytest
import tensorflow as tf

from nmt_nas.nmt import main
from nmt_nas.training import checkpoints
from tests.paths import CASES, snapshot

CORPUS = CASES / "corpus"
DATA = [
    *("--src=src", "--tgt=tgt", f"--vocab_prefix={CORPUS / 'vocab'}"),
    *(f"--train_prefix={CORPUS / 'tr*n'}", f"--dev_prefix={CORPUS / 'dev'}"),
]
SMALL = [
    *("--num_units=24", "--encoder_type=bi", "--attention=luong", "--init_weight=0.3"),
    *("--optimizer=adam", "--learning_rate=0.02", "--batch_size=16", "--random_seed=3"),
]
BRIEF = ["--src_max_len=3", "--tgt_max_len=3", "--tgt_max_len_infer=2"]
DATE = r"\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}"
STATS = r"lr [\d.e-]+ step-time \d+\.\d\ds wps \d+\.\d\dK ppl \d+\.\d\d gN \d+\.\d\d"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder, and what the run that made it printed."""
    folder, out = tmp_path_factory.mktemp("tutorial"), io.StringIO()
    flags = [
        *(f"--out_dir={folder}", f"--test_prefix={CORPUS / 'batch'}", "--num_train_steps=170"),
        *(
            "--steps_per_stats=5",
            "--steps_per_external_eval=75",
            "--num_keep_ckpts=3",
            "--avg_ckpts",
        ),
        *("--metrics=bleu,rouge,accuracy,word_accuracy", "--num_sampled_softmax=20"),
    ]
    with contextlib.redirect_stdout(out):
        assert main([*DATA, *SMALL, *flags]) == 0
    return folder, out.getvalue()


def steps_in(folder):
    return [int(prefix.name.split("-")[1]) for prefix in checkpoints.list_checkpoints(folder)]


def test_log_lines(trained):
    folder, out = trained
    scores = (
        r"dev ppl \d+\.\d\d, dev bleu \d+\.\d, dev rouge .*test ppl .*test word_accuracy \d+\.\d"
    )
    logged = [
        r"# log_file=.*log_\d+",
        rf"# Start step 0, lr 0.02, {DATE}",
        rf"  step 5 {STATS} bleu 0.00, rouge 0.00, accuracy 0.00, word_accuracy 0.00, {DATE}",
        rf"# Final, step 170 {STATS} dev ppl .*, avg_dev bleu .*, test ppl .*, avg_test bleu .*",
        rf"# Best bleu, step \d+ {STATS} {scores}, {DATE}",
        rf"# Averaged Best rouge, step \d+ {STATS} {scores}, {DATE}",
    ]
    printed = [
        r"  num_units=24",
        r"# Save eval, global step 50",
        r"# Finished an epoch, step \d+. Perform external evaluation",
        r"  # \d+\n    src: .+\n    ref: .+\n    nmt: .*",
        rf"  eval dev: perplexity \d+\.\d\d, time \d+s, {DATE}\.",
        r"# External evaluation, global step 75\n  decoding to output .*output_dev\n"
        rf"  done, num sentences 12, num translations per input 1, time \d+s, {DATE}\.\n"
        r"  bleu dev: \d+\.\d",
        rf"# Done training!, time \d+s, {DATE}\.",
    ]
    log = next(folder.glob("log_*")).read_text()
    for pattern in logged + printed:
        assert re.search(f"^{pattern}$", out, re.MULTILINE), pattern
        assert bool(re.search(f"^{pattern}$", log, re.MULTILINE)) == (pattern in logged), pattern


def test_files_and_tensorboard_tags(trained):
    folder, _ = trained
    outputs = [f"output_{kind}{split}" for kind in ("", "avg_") for split in ("dev", "test")]
    for name in (
        "hparams",
        "best_bleu/hparams",
        "best_bleu/train_log",
        "avg_best_rouge/checkpoint",
        *outputs,
    ):
        assert (folder / name).exists(), name
    assert steps_in(folder) == [100, 150, 170]
    assert tf.train.latest_checkpoint(folder) == str(folder / "translate.ckpt-170")
    (events,) = (folder / "train_log").iterdir()
    tags = {
        v.tag for e in tf.compat.v1.train.summary_iterator(str(events)) for v in e.summary.value
    }
    assert tags >= {
        *(
            "lr",
            "train_loss",
            "grad_norm",
            "clipped_gradient",
            "train_ppl",
            "speed",
            "avg_step_time",
        ),
        *(
            "avg_grad_norm",
            "avg_sequence_count",
            "dev_ppl",
            "test_ppl",
            "dev_bleu",
            "test_rouge",
            "attention_images",
        ),
    }


def test_best_and_averaged_checkpoints(trained):
    folder, out = trained
    while_training = out.partition("# Done training")[0]
    seen = [
        float(score) for score in re.findall(r"^  bleu dev: (.*)", while_training, re.MULTILINE)
    ]
    assert round(json.loads((folder / "hparams").read_text())["best_bleu"], 1) == max(seen) > 0
    assert re.search(rf"# Best bleu, .* dev bleu {max(seen)},", out)
    name = "dynamic_seq2seq/decoder/output_projection/kernel"
    mean = np.mean(
        [checkpoints.read(p)[name] for p in checkpoints.list_checkpoints(folder)], axis=0
    )
    averaged = checkpoints.read(folder / "avg_checkpoints" / "translate.ckpt")[name]
    np.testing.assert_allclose(averaged, mean, atol=1e-6)


def test_another_vocabulary_of_the_same_size_is_refused(nmt, trained, tmp_path):
    for side in ("src", "tgt"):
        tokens = (CORPUS / f"vocab.{side}").read_text().split()
        (tmp_path / f"other.{side}").write_text("\n".join([*tokens[:3], *reversed(tokens[3:])]))
    flags = [f"--out_dir={trained[0]}", f"--vocab_prefix={tmp_path}/other"]
    flags += [f"--inference_input_file={CORPUS}/dev.src", f"--inference_output_file={tmp_path}/out"]
    assert "other.src is damaged, or is not the vocabulary" in nmt(*flags, status=2).err


def test_quirk_4_an_epochs_evaluation_scores_the_live_weights(trained):
    before_any_save = trained[1].partition("# Save eval")[0]
    scores = re.findall(r"^  rouge dev: (.*)", before_any_save, re.MULTILINE)
    assert len(set(scores)) == before_any_save.count("# Finished an epoch") > 1


def test_quirk_15_a_seeded_run_resumes_exactly_and_obeys_more_steps(nmt, trained, tmp_path):
    folder = shutil.copytree(trained[0], tmp_path / "moved")
    (folder / "translate.ckpt-170.index").unlink()
    flags = [
        "--num_train_steps=171",
        "--steps_per_external_eval=170",
        "--metrics=bleu",
        "--avg_ckpts=false",
    ]
    printed = nmt(f"--out_dir={folder}", *flags)
    assert "# Start step 150," in printed.out
    assert "--num_train_steps=171 (saved: 170)" in printed.err
    assert steps_in(folder) == [150, 170, 171]
    np.testing.assert_equal(
        *(checkpoints.read(f / "translate.ckpt-170") for f in (folder, trained[0]))
    )


@pytest.mark.usefixtures("untraced")
class TestUntraced:
    def test_quirk_5_best_evaluations_leave_the_final_outputs(self, nmt, trained, tmp_path):
        folder, _ = trained
        flags = [
            f"--inference_input_file={CORPUS / 'dev.src'}",
            f"--inference_output_file={tmp_path / 'out'}",
        ]
        for model in (folder, folder / "avg_best_bleu"):
            nmt(f"--out_dir={model}", *flags)
            assert (tmp_path / "out").read_text() == (model / "output_dev").read_text()

    def test_quirks_3_5_and_19_on_one_step_from_scratch(self, nmt, tmp_path):
        flags = [*DATA, *SMALL, *BRIEF, "--num_train_steps=1", "--learning_rate=1e-9"]
        full, sampled = (
            nmt(*flags, f"--out_dir={tmp_path / str(n)}", f"--num_sampled_softmax={n}").out
            for n in (0, 3)
        )
        # 3: variables of one shape start out different.
        tensors = checkpoints.read(tmp_path / "0" / "translate.ckpt-1")
        forward, backward = (
            tensors[f"dynamic_seq2seq/encoder/bidirectional_rnn/{d}/basic_lstm_cell/kernel"]
            for d in ("fw", "bw")
        )
        assert abs(np.corrcoef(forward.ravel(), backward.ravel())[0, 1]) < 0.1
        # 5: no score is made up for a metric that stayed at 0.
        assert "# No best_bleu model" in full and "# Best" not in full
        # 19: dev perplexity uses the whole softmax, and training does not.
        pattern = r"# Final, .* ppl (\S+) gN .* dev ppl (\S+),"
        (train_full, dev_full), (train_sampled, dev_sampled) = (
            re.search(pattern, out).groups() for out in (full, sampled)
        )
        assert dev_full == dev_sampled and train_full != train_sampled

    def test_quirk_20_an_overflow_is_not_saved(self, nmt, tmp_path):
        flags = [
            "--num_units=8",
            "--learning_rate=1e6",
            "--steps_per_stats=1",
            "--tgt_max_len_infer=3",
        ]
        printed = nmt(*DATA, *flags, f"--out_dir={tmp_path}", status=1)
        assert re.search(r"^  step \d overflow, stop early$", printed.out, re.MULTILINE)
        assert steps_in(tmp_path) == []

    @pytest.mark.parametrize("name", ["partitioned", "adam", "language_model", "pretrained_embed"])
    def test_training_goes_on_from_the_original_and_leaves_its_checkpoint(
        self, nmt, name, tmp_path
    ):
        folder = shutil.copytree(CASES / name, tmp_path / "model")
        corpus = shutil.copytree(CORPUS, tmp_path / "corpus")
        before = {
            path: content for path, content in snapshot(folder).items() if "ckpt" in path.name
        }
        flags = [f"--{split}_prefix={CORPUS / 'batch'}" for split in ("train", "dev")]
        flags += [
            "--num_train_steps=501",
            "--num_buckets=1",
            "--num_keep_ckpts=1",
            "--decay_scheme=",
            "--tgt_max_len_infer=2",
        ]
        rate = json.loads((folder / "expected.json").read_text())["learning_rate"]
        nmt(f"--out_dir={folder}", *flags, f"--learning_rate={rate}")
        assert before.items() <= snapshot(folder).items()
        after, wanted = (
            checkpoints.read(folder / "translate.ckpt-501"),
            np.load(folder / "expected.npz"),
        )
        for key in wanted if name != "adam" else ():  # That case has made three updates.
            if key.startswith("after/"):
                np.testing.assert_allclose(
                    after[key.removeprefix("after/")], wanted[key], atol=3e-5
                )
        assert after.get("adam_steps", 1) == 1

        # The folder now holds its vocabularies and vectors, so it works anywhere.
        shutil.rmtree(corpus)
        files = [
            f"--inference_input_file={CORPUS / 'batch.src'}",
            f"--inference_output_file={tmp_path / 'out'}",
        ]
        nmt(f"--out_dir={folder.rename(tmp_path / 'moved')}", *files)
        assert len((tmp_path / "out").read_text().splitlines()) == 6

    @pytest.mark.parametrize(
        ("flag", "start"), [("--ckpt={}/translate.ckpt-500", 500), ("--init_from={}", 0)]
    )
    def test_training_starts_from_another_folder(self, nmt, tmp_path, flag, start):
        flags = [
            flag.format(CASES / "gru"),
            f"--num_train_steps={start + 1}",
            f"--out_dir={tmp_path}",
            *("--src_max_len=3", "--tgt_max_len=3"),
        ]
        out = nmt(*DATA, *flags).out
        perplexity = json.loads((CASES / "gru" / "expected.json").read_text())["dev_perplexity"]
        assert (
            f"eval dev: perplexity {perplexity:.2f}" in out.partition(f"# Start step {start},")[0]
        )
        assert steps_in(tmp_path) == [start + 1]

    def test_a_moving_average_is_what_is_scored_and_decoded(self, nmt, cli, tmp_path):
        flags = [f"--init_from={CASES / 'gru'}", "--num_train_steps=1", "--average_decay=0.5"]
        out = nmt(*DATA, *flags, "--learning_rate=3", f"--out_dir={tmp_path}").out
        files = [f"--input_file={CORPUS}/dev.src", f"--reference_file={CORPUS}/dev.tgt"]
        scores = json.loads(cli("evaluate", f"--model_dir={tmp_path}", *files).out)
        assert re.search(rf"# Final, .* dev ppl {scores['perplexity']:.2f},", out)

    def test_early_stopping(self, nmt, tmp_path):
        flags = [
            "--steps_per_external_eval=1",
            "--early_stopping_patience=2",
            "--early_stopping_metric=bleu",
            *BRIEF,
        ]
        nmt(
            *DATA,
            f"--init_from={CASES / 'gru'}",
            f"--out_dir={tmp_path}",
            "--learning_rate=1e-9",
            *flags,
        )
        assert (steps_in(tmp_path), steps_in(tmp_path / "best")) == ([1, 2, 3], [1])
