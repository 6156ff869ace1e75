"""CTranslate2 is an independent implementation, so it also checks our Transformer."""

import json

import ctranslate2
import numpy as np
import pytest
import tensorflow as tf

from nmt_nas import api
from nmt_nas.api.serving import load_engine
from nmt_nas.exports import Exported
from nmt_nas.models.blocks import ctranslate2_spec
from nmt_nas.models.blocks.config import BlockConfig
from nmt_nas.models.blocks.ctranslate2_form import obstacle
from nmt_nas.models.blocks.model import BlockModel
from nmt_nas.seq2seq.translator import Translator
from nmt_nas.text.batches import Batch
from nmt_nas.text.vocabulary import Vocabulary
from nmt_nas.training.checkpoints import values_of
from nmt_nas.training.config import DeviceConfig
from tests.paths import CASES, ROOT

TOKENS = ["<unk>", "<s>", "</s>", *"abcdefgh"]
SOURCES = [[3, 9, 4, 4, 10, 5, 6], [7], [8, 0, 3]]
TARGETS = [[4, 5], [10, 9, 3, 3, 8], [6]]
CLASSIC = {"norm": "layer", "norm_position": "after", "positions": "sinusoidal", "biases": True}


def our_log_probabilities(model, source, target):
    fields = ([source], [len(source)], [[1, *target]], [[*target, 2]], [len(target) + 1])
    batch = Batch(*map(tf.constant, fields))
    return tf.gather(tf.nn.log_softmax(model(batch)[0]), [*target, 2], batch_dims=1).numpy()


def engine_of(config, model, folder):
    vocabularies = [Vocabulary(TOKENS)] * 2
    spec = ctranslate2_spec.transformer(config, values_of(model.named), vocabularies, longest=9)
    spec.optimize()
    spec.save(str(folder))
    return ctranslate2.Translator(str(folder))


def largest_difference(config, folder):
    model = BlockModel(config, len(TOKENS), len(TOKENS))
    random = np.random.default_rng(0)
    for weight in model.named.values():
        weight.assign(weight + random.normal(size=weight.shape) / 4)
    spelt = [[[TOKENS[index] for index in ids] for ids in side] for side in (SOURCES, TARGETS)]
    found = engine_of(config, model, folder).score_batch(*spelt)
    return max(
        np.abs(our_log_probabilities(model, source, target) - scored.log_probs).max()
        for source, target, scored in zip(SOURCES, TARGETS, found, strict=True)
    )


@pytest.mark.parametrize(
    ("blocks", "values"),
    [
        ("self+ffn+self+ffn:5:relu/2x:self:2+cross:2+ffn", {"qk_norm": False}),
        ("self:3+ffn:swiglu+self:3+ffn:7:swish/self:1+cross:1+ffn:reglu", {"biases": True}),
        ("self+ffn:relu/self+cross+ffn:swiglu", {**CLASSIC, "qk_norm": False}),
        ("self+ffn/self:1+cross:1+ffn", {"norm_position": "after", "share_vocab": False}),
        ("self+ffn/self+cross+ffn", {"norm": "layer", "positions": "none", "qk_norm": False}),
    ],
)
def test_the_engine_gives_our_probabilities(blocks, values, tmp_path):
    config = BlockConfig(blocks, 24, **values)
    assert obstacle(config) == ""
    assert largest_difference(config, tmp_path) < 1e-4


@pytest.mark.parametrize(
    ("blocks", "words"),
    [
        ("conv+self+ffn/self+cross+ffn", "`conv`, sublayer 1 of the encoder"),
        ("self+ffn/rnn:gru+cross+ffn", "`rnn:gru`, sublayer 1 of the decoder"),
        ("self+ffn/self+ffn+cross", "`ffn`, sublayer 2 of the decoder"),
        ("self+ffn/self+cross", "needs `ffn` after the decoder's"),
        ("self+ffn/self+cross:add.tanh+ffn", "dot product"),
        ("self+ffn+self:2+ffn/self+cross+ffn", "`self:2`, sublayer 3"),
        ("self+ffn+self+ffn:swish/self+cross+ffn", "mix ReLU and swish"),
    ],
)
def test_any_other_model_is_refused_by_its_sublayer(blocks, words):
    assert words in obstacle(BlockConfig(blocks, 24, qk_norm=False))


def test_normalised_heads_of_cross_attention_are_refused():
    assert "--noqk_norm" in obstacle(BlockConfig("self+ffn/self+cross+ffn", 24))


def test_export_refusals(cli, tmp_path):
    flags = ["export", f"--export_dir={tmp_path}/export", "--format=ctranslate2"]
    assert "recurrent" in cli(*flags, f"--model_dir={CASES / 'gru'}", status=2).err
    stored = f"--model_dir={ROOT / 'tests/stored/block_model'}"
    assert "sublayer 1 of the encoder" in cli(*flags, stored, status=2).err
    assert "needs --format" in cli(*flags[:2], stored, "--quantization=int8", status=2).err
    assert not (tmp_path / "export").exists()


def test_stock_for_the_engine_trains_and_exports(cli, tiny_data, tmp_path, known_speed, untraced):
    model = tmp_path / "model"
    small = {"num_units": 16, "num_train_steps": 1, "batch_tokens": 50, "tgt_max_len_infer": 4}
    place = {"data_dir": tiny_data.path, "out_dir": model}
    api.train(preset="stock", engine="ctranslate2", infer_mode="greedy", **small, **place)
    lines = [*(CASES / "corpus" / "dev.src").read_text().splitlines(), " "]
    expected = Translator(model).n_best(lines, 1)

    flags = ["export", f"--model_dir={model}", f"--export_dir={tmp_path}/export"]
    sizes = []
    for quantization, tolerance in (("", 1e-4), ("int8", 0.2)):
        printed = cli(*flags, "--format=ctranslate2", f"--quantization={quantization}")
        export = Exported.open(tmp_path / "export")
        assert json.loads(printed.out)["ctranslate2"] == str(export.saved_model)
        sizes.append((export.saved_model / "model.bin").stat().st_size)
        found = load_engine(export, DeviceConfig()).predict([{"text": line} for line in lines])
        scores = [best.score for (best,) in expected]
        assert [one["score"] for one in found] == pytest.approx(scores, rel=tolerance)
        if not quantization:
            assert [one["translation"] for one in found] == [best.text for (best,) in expected]
    assert sizes[1] < 0.7 * sizes[0]
    assert "holds --format=ctranslate2" in cli(*flags, status=2).err
