import csv
import functools
import json
import math
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax

from nmt_nas.kernels import products
from nmt_nas.layers.dropout import Dropout
from nmt_nas.models.blocks.model import BlockModel
from nmt_nas.seq2seq.translator import Translator
from nmt_nas.text.batches import Batch
from nmt_nas.training import checkpoints
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.devices import Devices
from nmt_nas.translation.run import TranslationRun
from tests import plain
from tests.runs import load_training_data
from transga.__main__ import main
from transga.config import TransformerSettings
from transga.genome import Genome
from transga.model_config import TransformerConfig
from transga.space import GenomeSettings

RANDOM = np.random.default_rng(0)
SPACE = GenomeSettings(min_blocks=2, max_blocks=3, width_choices="5,6").build()
GENOMES = [SPACE.sample(RANDOM) for _ in range(3)] + [
    "E1:5:2,E2:2:4,E3:5:6,D3:2:5:6,D2:4:2:4,D1:2:5:4"
]
SOURCE, TARGET = RANDOM.integers(11, size=(3, 7)), RANDOM.integers(11, size=(3, 6))
ARRAYS = (SOURCE, [2, 7, 1], TARGET[:, :-1], TARGET[:, 1:], [5, 1, 3])
BATCH = Batch(*(tf.constant(array, tf.int32) for array in ARRAYS))
TINY = {"genome": "E0:2:6,D0:2:2:6", "num_units": 8, "batch_tokens": 300, "warmup_steps": 0}


def build(genome, **values):
    model = BlockModel(TransformerConfig(genome, 8, dropout=0.0, **values).as_blocks(), 11, 11)
    for weight in model.named.values():
        weight.assign(weight + RANDOM.normal(size=weight.shape) / 3)
    return model


def plain_transformer(weights, source, target, blocks, heads):
    """Computes one sentence's logits and top alignments by Vaswani et al.'s equations."""
    alignments = []

    def attention(name, x, memory, mask=0):
        output, of_heads = plain.multi_head_attention(weights, name, heads, x, memory, mask)
        alignments.append(of_heads.mean(0))
        return output

    def stack(side, embedded, layers):
        x = embedded * math.sqrt(8) + plain.sinusoids(len(embedded), 8)
        for index, layer in enumerate(layers * blocks):
            x = x + layer(f"{side}/layer_{index}", x)
            x = plain.layer_norm(weights, f"{side}/norm_{index}", x)
        return x

    feed_forward = functools.partial(plain.feed_forward, weights)
    embedded = weights.get("source_embedding", weights["embedding"])[source]
    memory = stack("encoder", embedded, [lambda name, x: attention(name, x, x), feed_forward])
    later = np.triu(np.full([len(target)] * 2, -np.inf), 1)
    layers = [
        lambda name, x: attention(name, x, x, later),
        lambda name, x: attention(name, x, memory),
        feed_forward,
    ]
    logits = stack("decoder", weights["embedding"][target], layers) @ weights["embedding"].T
    return logits, alignments[-1]


def test_the_baseline_equals_numpy_in_logits_loss_and_gradients():
    model = build(",".join(["E0:4:9"] * 6 + ["D0:4:4:9"] * 6))
    weights = checkpoints.values_of(model.named)
    checked = ["embedding", "encoder/layer_0/key/kernel", "decoder/norm_4/gamma"]

    def rows(weights):
        for source, source_length, inputs, labels, length in zip(*ARRAYS, strict=True):
            logits, _ = plain_transformer(weights, source[:source_length], inputs[:length], 6, 4)
            yield logits, labels[:length]

    def smoothed_loss(*arrays):
        found = rows(weights | dict(zip(checked, arrays, strict=True)))
        return -sum((log_softmax(x, 1) * (0.9 * np.eye(11)[y] + 0.1 / 11)).sum() for x, y in found)

    for ours, (expected, _) in zip(model(BATCH), rows(weights), strict=True):
        np.testing.assert_allclose(ours[: len(expected)], expected, atol=1e-4)
    with tf.GradientTape() as tape:
        total, *counts = model.loss(BATCH, tf.constant([1, 2], tf.int64))
    assert list(map(int, counts)) == [9, 9, 19]  # Per target token, and with the source's 10.
    arrays = [weights[name] for name in checked]
    assert float(total) == pytest.approx(smoothed_loss(*arrays), rel=1e-5)
    gradients = tape.gradient(total, [model.named[name] for name in checked])
    plain.check_gradients(smoothed_loss, arrays, gradients, RANDOM)


def test_with_two_embeddings_logits_and_alignments_equal_numpy():
    model = build("E0:2:5,E0:2:5,D0:2:2:5,D0:2:2:5", share_vocab=False)
    weights = checkpoints.values_of(model.named)
    logits, alignments = plain_transformer(weights, SOURCE[0, :2], TARGET[0, :-1], 2, 2)
    np.testing.assert_allclose(model(BATCH)[0], logits, atol=1e-4)
    padded = np.pad(alignments, [(0, 0), (0, 5)])
    np.testing.assert_allclose(model.alignments(BATCH)[0], padded, atol=1e-5)


def test_dropout_reaches_the_embeddings_and_every_layer(monkeypatch):
    """With everything dropped, only the norms and the output layer have a gradient."""

    def drop_everything(self, rate, rows, width):
        return (tf.zeros([rows, width]),)

    monkeypatch.setattr(Dropout, "_draw_mask", drop_everything)
    model = build("E0:2:5,D0:2:2:5")
    with tf.GradientTape() as tape:
        total = model.loss(BATCH, tf.constant([1, 2], tf.int64)).total
    gradients = tape.gradient(total, model.named_weights())
    assert not any(np.any(value) for name, value in gradients.items() if "/layer_" in name)
    assert np.any(gradients["decoder/norm_0/beta"])
    assert not np.any(gradients["decoder/norm_0/gamma"])  # Its input is the embedding and a layer.


@pytest.mark.parametrize("genome", GENOMES)
def test_a_genome_counts_its_models_parameters(genome):
    shares = genome == GENOMES[0]
    model = build(genome, share_vocab=shares)
    count = Genome.parse(genome).parameters(8, 11 if shares else 22)
    assert count == sum(math.prod(weight.shape) for weight in model.trainable_weights)


def test_two_replicas_in_sixteen_bits_follow_one_in_float32(tiny_data, monkeypatch, untraced):
    monkeypatch.setattr(products, "MIN_ROUNDED_WEIGHTS", 0)

    def losses(devices, precision):
        values = {"num_train_steps": 4, "dropout": 0.0, "learning_rate": 0.02, "average_decay": 0.5}
        values |= {"genome": "E3:6:6,D0:1:1:6", "precision": precision}
        chosen = TransformerSettings.from_values(TINY, values)
        run = TranslationRun(chosen, load_training_data(tiny_data, chosen), devices)
        return [report.loss for report in run.trainer.run(run.batches_from)]

    exact = losses(Devices(), "float32")
    replicas = Devices.open(DeviceConfig(num_gpus=2))
    in_bfloat16 = losses(replicas, "bfloat16")
    # Tracing is slow, so one graph stands for both: that of float16, which also scales its loss.
    tf.config.run_functions_eagerly(False)
    in_float16 = losses(replicas, "float16")
    for rounded in (in_bfloat16, in_float16):
        assert rounded == pytest.approx(exact, rel=0.01)
        # Two replicas in float32 would differ too, but only in the last bits.
        assert rounded != pytest.approx(exact, rel=1e-6)


def test_search_train_translate_and_export(cli, tiny_data, tmp_path, in_process, untraced):
    transga, study, model = (
        functools.partial(cli, main=main),
        tmp_path / "study",
        tmp_path / "model",
    )
    flags = [f"--{name}={value}" for name, value in TINY.items()]
    flags += ["--num_train_steps=1", "--min_blocks=1", "--max_blocks=2", "--width_choices=5,60"]
    flags += [
        "--population_size=2",
        "--generations=1",
        "--max_parameters=2500",
        "--infer_mode=greedy",
    ]
    flags += ["--reward_metric=perplexity", f"--data_dir={tiny_data.path}"]
    assert (
        "A generation ends: best perplexity" in transga("search", *flags, f"--out_dir={study}").err
    )
    with (study / "results.csv").open() as file:
        assert all(int(row["parameters"]) <= 2500 for row in csv.DictReader(file))

    transga("compare", f"--study_dir={study}", "--top=1", "--seeds=1", "--tgt_max_len_infer=1")
    page = Path(transga("report", f"--study_dir={study}").out.strip()).read_text()
    assert "Each generation" in page and page.count('class="verdict"') == 4

    flags = ["--num_train_steps=2", "--steps_per_checkpoint=1", "--average_checkpoints=2"]
    flags += ["--learning_rate=0.1", "--tgt_max_len_infer=3"]
    trained = json.loads(
        transga("train", f"--from_study={study}", f"--out_dir={model}", *flags).out
    )
    assert trained["parameters"] <= 2500
    assert "a model of transga" in cli("translate", f"--model_dir={model}", status=2).err
    saved = [
        checkpoints.read(prefix)["embedding"] for prefix in checkpoints.list_checkpoints(model)
    ]
    loaded = Translator(model, kind=TransformerSettings)._inference.model.named["embedding"]
    np.testing.assert_allclose(loaded, np.mean(saved, axis=0), atol=1e-6)

    beam, source = [f"--model_dir={model}", "--infer_mode=beam_search"], tiny_data.files("dev")[0]
    lines = transga("translate", *beam, f"--input_file={source}").out.splitlines()
    tf.config.run_functions_eagerly(False)
    transga("export", *beam, f"--export_dir={tmp_path}/export")
    served = tf.saved_model.load(str(tmp_path / "export/1"))
    result = served.signatures["serving_default"](text=tf.constant(source.read_text().splitlines()))
    assert [line.decode() for line in result["translation"].numpy()] == lines and any(lines)
