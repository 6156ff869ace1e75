import json
import subprocess
import sys

import pytest

from nmt_nas.seq2seq.translator import Translator
from tests.paths import CASES

CORPUS = CASES / "corpus"
LINES = ["", *(CORPUS / "dev.src").read_text().splitlines(), "  ", "unknown  Words\tè"]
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


def test_exports_give_translates_lines_without_our_package(cli, tmp_path):
    beam = {"infer_mode": "beam_search", "beam_width": 3, "coverage_penalty_weight": 0.2}
    models = {CASES / "pretrained_embed": {}, CASES / "gnmt_v2": beam}
    searched = {
        "bpe": "--attention_program=mul,linear,tanh",
        "spm": "--cell=add_tanh,add_sigmoid,mul_tanh,add_identity,2,0",
    }
    for option, architecture in searched.items():
        data, model = f"--data_dir={tmp_path / option}", tmp_path / f"{option}_model"
        prefixes = [f"--{split}_prefix={CORPUS / split}" for split in ("train", "dev")]
        cli(
            "prepare",
            "--src=src",
            "--tgt=tgt",
            data,
            *prefixes,
            "--lowercase",
            f"--subword_option={option}",
            "--vocab_size=50",
        )
        size = [
            "--num_layers=1",
            "--init_weight=0.4",
            "--num_train_steps=1",
            "--learning_rate=1e-3",
        ]
        cli("train", data, f"--out_dir={model}", architecture, *size)
        models[model] = {}

    jobs, expected = [], []
    for model, decoding in models.items():
        flags = [f"--{name}={value}" for name, value in decoding.items()]
        about = json.loads(
            cli("export", f"--model_dir={model}", f"--export_dir={tmp_path / 'export'}", *flags).out
        )
        path = tmp_path / "export" / str(len(jobs) + 1)
        assert about.pop("saved_model") == str(path)
        assert json.loads((path / "export.json").read_text()) == {"format_version": 1, **about}
        is_raw = model.name == "spm_model"
        assert ("raw text" in about["text"]) == ("tensorflow_text" in about["imports"]) == is_raw
        jobs.append((str(path), about["imports"]))
        expected.append(Translator(model, tokenized=not is_raw, **decoding).translate(LINES))

    command = [sys.executable, "-c", SERVE]
    served = subprocess.run(
        command, input=json.dumps([jobs, LINES]), capture_output=True, text=True
    )
    assert served.returncode == 0, served.stderr
    for (together, one_by_one, nothing), lines in zip(
        json.loads(served.stdout), expected, strict=True
    ):
        assert len(set(lines)) > 5
        assert [text for text, _ in together] == [text for text, _ in one_by_one] == lines
        assert [s for _, s in together] == pytest.approx([s for _, s in one_by_one], abs=1e-3)
        assert together[0] == ["", 0] and together[1][1] < 0
        assert nothing == []
