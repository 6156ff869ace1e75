import json
import subprocess
import sys
from pathlib import Path

import pytest

from nmt_nas.seq2seq.translator import Translator
from tests.paths import CASES, ROOT
from tests.quick_tensorflow import op_by_op

CORPUS = CASES / "corpus"
INPUTS = ROOT / "tests" / "inputs"
PUNCTUATION = (INPUTS / "punctuation.de").read_text().splitlines()
LINES = ["", *(CORPUS / "dev.src").read_text().splitlines(), "  ", "unknown  Words\tè"]
LINES += PUNCTUATION
SERVE = """
import json, sys
sys.modules["nmt_nas"] = None  # Importing it is now an error.
import tensorflow as tf
jobs, lines = json.load(sys.stdin)
results = []
for path, imports in jobs:
    list(map(__import__, imports))
    model = tf.saved_model.load(path)
    def serve(texts):
        result = model.signatures["serving_default"](text=tf.constant(texts, tf.string))
        translations = map(bytes.decode, result["translation"].numpy())
        return list(zip(translations, result["score"].numpy().tolist()))
    results.append([serve(lines), [serve([line])[0] for line in lines], serve([])])
json.dump(results, sys.stdout)
"""


def exported(cli, model, export_dir, **decoding):
    """Gives the new version's path, and its description."""
    flags = [f"--{name}={value}" for name, value in decoding.items()]
    printed = cli("export", f"--model_dir={model}", f"--export_dir={export_dir}", *flags)
    about = json.loads(printed.out)
    path = Path(about.pop("saved_model"))
    assert json.loads((path / "export.json").read_text()) == {"format_version": 1, **about}
    return path, about


def memorise_punctuation(cli, folder):
    data, model = f"--data_dir={folder}/spm", folder / "spm_model"
    prefixes = [f"--{split}_prefix={INPUTS}/punctuation" for split in ("train", "dev")]
    cli("prepare", "--src=de", "--tgt=en", data, *prefixes, "--subword_option=spm")
    flags = ["--num_layers=1", "--num_units=32", "--init_weight=0.3", "--dropout=0"]
    flags += ["--optimizer=adam", "--learning_rate=0.02", "--num_train_steps=150"]
    flags += ["--cell=add_tanh,add_sigmoid,mul_tanh,add_identity,2,0", "--num_buckets=1"]
    flags += ["--attention=luong", "--noinput_feeding"]
    cli("train", data, f"--out_dir={model}", *flags)
    return model


def untrained_bpe_model(cli, folder):
    data, model = f"--data_dir={folder}/bpe", folder / "bpe_model"
    prefixes = [f"--{split}_prefix={CORPUS / split}" for split in ("train", "dev")]
    flags = ["--src=src", "--tgt=tgt", "--lowercase", "--subword_option=bpe", "--vocab_size=50"]
    cli("prepare", data, *prefixes, *flags)
    flags = ["--num_layers=1", "--init_weight=0.4", "--num_train_steps=1", "--learning_rate=1e-3"]
    flags += ["--attention_program=mul,linear,tanh", "--src_max_len=2", "--tgt_max_len=2"]
    with op_by_op():
        cli("train", data, f"--out_dir={model}", *flags, "--tgt_max_len_infer=6")
    return model


def untrained_block_model(cli, folder, data):
    model = folder / "block_model"
    flags = ["--blocks=conv+self+rnn/conv+self+cross:add.tanh+ffn", "--num_units=8"]
    flags += ["--num_train_steps=1", "--src_max_len=2", "--tgt_max_len=2", "--tgt_max_len_infer=3"]
    flags += ["--infer_mode=greedy", f"--data_dir={data.path}", f"--out_dir={model}"]
    with op_by_op():
        cli("train", *flags)
    return model


def test_exports_give_translates_lines_without_our_package(cli, tmp_path, tiny_data):
    beam = {"infer_mode": "beam_search", "beam_width": 3, "coverage_penalty_weight": 0.2}
    raw_model = memorise_punctuation(cli, tmp_path)
    models = {
        CASES / "pretrained_embed": {},
        CASES / "gnmt_v2": beam,
        untrained_bpe_model(cli, tmp_path): {"no_repeat_ngram_size": 2},
        untrained_block_model(cli, tmp_path, tiny_data): {"beam": 2},
        raw_model: {},
    }
    jobs, expected = [], []
    for number, (model, decoding) in enumerate(models.items(), start=1):
        path, about = exported(cli, model, tmp_path / "export", **decoding)
        assert path == tmp_path / "export" / str(number)
        is_raw = model == raw_model
        assert ("raw text" in about["text"]) == ("tensorflow_text" in about["imports"]) == is_raw
        jobs.append((str(path), about["imports"]))
        with op_by_op():
            expected.append(Translator(model, tokenized=not is_raw, **decoding).translate(LINES))

    command = [sys.executable, "-c", SERVE]
    served = subprocess.run(
        command, input=json.dumps([jobs, LINES]), capture_output=True, text=True
    )
    assert served.returncode == 0, served.stderr
    results = json.loads(served.stdout)
    for (together, one_by_one, nothing), lines in zip(results, expected, strict=True):
        assert len(set(lines)) > 5
        assert [text for text, _ in together] == [text for text, _ in one_by_one] == lines
        assert [s for _, s in together] == pytest.approx([s for _, s in one_by_one], abs=1e-3)
        assert together[0] == ["", 0] and together[1][1] < 0
        assert nothing == []

    memorised = (INPUTS / "punctuation.en").read_bytes()
    files = [f"--input_file={INPUTS}/punctuation.de", f"--output_file={tmp_path}/translated"]
    with op_by_op():
        cli("translate", f"--model_dir={raw_model}", *files)
    assert (tmp_path / "translated").read_bytes() == memorised
    served_lines = [text for text, _ in results[-1][0][-len(PUNCTUATION) :]]
    assert "".join(f"{line}\n" for line in served_lines).encode() == memorised
