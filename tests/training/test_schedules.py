import json

import numpy as np
import pytest
import tensorflow as tf

from nmt_nas.training.config import TrainingConfig
from nmt_nas.training.initializers import initial_value
from tests.paths import TABLES


@pytest.mark.parametrize("row", json.loads((TABLES / "learning_rate.json").read_text()))
def test_learning_rate_table(row):
    config = TrainingConfig.from_values(row)
    assert [config.rate_at(step) for step in row["steps"]] == pytest.approx(row["values"], rel=1e-5)


@pytest.mark.parametrize("op", ["uniform", "glorot_normal", "glorot_uniform"])
@pytest.mark.parametrize("shape", [(100, 300), (30000,)])
def test_initial_values_are_distributed_as_keras_draws_them(op, shape):
    keras = {
        "uniform": tf.keras.initializers.RandomUniform(-0.1, 0.1, seed=1),
        "glorot_normal": tf.keras.initializers.GlorotNormal(seed=1),
        "glorot_uniform": tf.keras.initializers.GlorotUniform(seed=1),
    }[op](shape)
    ours, quantiles = initial_value("kernel", shape, 1, op, 0.1), [0, 0.1, 0.25, 0.75, 0.9, 1]
    np.testing.assert_allclose(
        np.quantile(ours, quantiles), np.quantile(keras, quantiles), rtol=0.05
    )
    assert not np.array_equal(ours, initial_value("other", shape, 1, op, 0.1))
