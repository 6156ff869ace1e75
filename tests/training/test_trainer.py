"""The optimiser's recipes and precisions, on least squares."""

from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf

from nmt_nas.kernels.products import dense
from nmt_nas.training import config as config_module
from nmt_nas.training import muon
from nmt_nas.training.config import DeviceConfig, TrainingConfig
from nmt_nas.training.devices import Devices
from nmt_nas.training.gradients import Loss
from nmt_nas.training.trainer import Trainer

RANDOM = np.random.default_rng(0)
INPUTS = RANDOM.normal(size=(5, 128)).astype("float32")
START = RANDOM.normal(size=(128, 256)).astype("float32") / 10


class Batch(NamedTuple):
    inputs: tf.Tensor


class Squares:
    def __init__(self, factor=1.0):
        self.kernel, self._factor = tf.Variable(START), factor
        self.bias = tf.Variable([0.0])  # The loss ignores it.

    def named_weights(self):
        return {"kernel": self.kernel, "bias": self.bias}

    def loss(self, batch, seed=None):
        total = self._factor * tf.reduce_sum(dense(batch.inputs, self.kernel.value()) ** 2) / 2
        return Loss(total, *[tf.shape(batch.inputs)[0]] * 3)


def trained(config, factor=1.0, devices=None):
    devices = devices or Devices()
    with devices.strategy.scope():
        model = Squares(factor)
    trainer = Trainer(model, config, Batch(tf.TensorSpec([None, 128])), devices)
    assert len(list(trainer.run(lambda _: [Batch(INPUTS)] * 9))) == config.num_train_steps
    return model.kernel, trainer


def test_adam_with_both_decays_and_an_average_equals_numpy():
    values = {"optimizer": "adam", "learning_rate": 0.01, "num_train_steps": 4, "warmup_steps": 2}
    values |= {"adam_beta1": 0.8, "adam_beta2": 0.9, "adam_epsilon": 1e-3, "l2_weight": 0.5}
    values |= {"weight_decay": 2.0, "average_decay": 0.2, "decay_scheme": "inverse_sqrt"}
    kernel, trainer = trained(TrainingConfig(**values, warmup_scheme="linear"))
    weight = average = START.astype(float)
    first = second = 0
    for step, share in enumerate([1 / 2, 1, (2 / 3) ** 0.5, (2 / 4) ** 0.5], start=1):
        grad, rate = INPUTS.T @ INPUTS @ weight / 5, 0.01 * share
        grad = grad * min(1, 5 / np.linalg.norm(grad)) + 0.5 * weight
        first, second = 0.8 * first + 0.2 * grad, 0.9 * second + 0.1 * grad**2
        corrected = rate * (1 - 0.9**step) ** 0.5 / (1 - 0.8**step)
        weight = (weight - corrected * first / (second**0.5 + 1e-3)) * (1 - 2 * rate)
        decay = min(0.2, step / (9 + step))
        average = decay * average + (1 - decay) * weight
    with trainer.averaged():
        np.testing.assert_allclose(kernel, average, atol=1e-6)
    np.testing.assert_allclose(kernel, weight, atol=1e-6)


@pytest.mark.parametrize("replicas", [1, 2])
def test_muon_equals_its_polynomial_on_the_singular_values(replicas):
    values = {"optimizer": "muon", "learning_rate": 0.01, "num_train_steps": 3, "weight_decay": 2.0}
    config = TrainingConfig(**values, muon_momentum=0.6, max_gradient_norm=1e9)
    kernel, trainer = trained(config, devices=Devices.open(DeviceConfig(num_gpus=replicas)))
    weight = START.astype(float)
    momentum = 0
    for _ in range(3):
        grad = INPUTS.T @ INPUTS @ weight / 5
        momentum = 0.6 * momentum + grad
        left, singular, right = np.linalg.svd(grad + 0.6 * momentum, full_matrices=False)
        singular /= np.linalg.norm(singular)
        for _ in range(3):
            singular = 3.4445 * singular - 4.7750 * singular**3 + 2.0315 * singular**5
        weight = (weight - 0.01 * muon.STEP_RMS * 256**0.5 * (left * singular) @ right) * 0.98
    np.testing.assert_allclose(kernel, weight, atol=1e-6)
    assert {"kernel/Muon", "bias/Adam"} <= trainer.named_state().keys()
    assert not {"kernel/Adam", "bias/Muon"} & trainer.named_state().keys()


def test_a_tall_matrix_is_orthogonalised_as_its_transpose():
    wide = tf.constant(RANDOM.normal(size=(2, 3, 7)), tf.float32)
    tall = muon.orthogonalize(tf.linalg.matrix_transpose(wide))
    np.testing.assert_allclose(tall, np.swapaxes(muon.orthogonalize(wide), 1, 2), atol=1e-5)


def test_the_rate_holds_and_then_falls_evenly():
    config = TrainingConfig(num_train_steps=10, hold_share=0.6, decay_scheme="linear")
    assert [config.rate_at(step) for step in (0, 6, 7, 9)] == [1, 1, 0.75, 0.25]


def test_a_share_of_warm_up_and_linear_decay_scale_with_the_run():
    config = TrainingConfig(
        num_train_steps=10, warmup_share=0.2, warmup_scheme="linear", decay_scheme="linear"
    )
    assert [config.rate_at(step) for step in (0, 1, 2, 6, 9)] == [0.5, 1, 1, 0.5, 0.125]


@pytest.mark.parametrize(
    ("precision", "factor"), [("bfloat16", 1), ("float16", 1e-7), ("float16", 1e3)]
)
def test_sixteen_bits_make_nearly_the_same_updates(precision, factor):
    """Unscaled, float16's gradients would vanish at the small factor; the large one overflows."""
    values = {"num_train_steps": 3, "learning_rate": 0.01 / factor, "max_gradient_norm": 1e9}
    exact, _ = trained(TrainingConfig(**values), factor)
    rounded, trainer = trained(TrainingConfig(**values, precision=precision), factor)
    assert rounded.dtype == tf.float32
    assert 1e-5 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact - START) < 0.02
    if precision == "float16":
        assert (trainer.named_state()["loss_scale"].numpy() < 256) == (factor > 1)


@pytest.mark.parametrize(("has_it", "chosen"), [(True, "bfloat16"), (False, "float32")])
def test_auto_is_saved_as_what_it_chose(monkeypatch, has_it, chosen):
    monkeypatch.setattr(config_module, "has_bfloat16", lambda num_gpus: has_it)
    assert TrainingConfig(precision="Auto").values()["precision"] == chosen
