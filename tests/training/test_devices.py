import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from nmt_nas.api import NMT_NAS
from nmt_nas.training import checkpoints
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.devices import Devices
from nmt_nas.translation.run import TranslationRun
from tests.runs import load_training_data

# 200 pairs in batches of 199: every other batch has one pair, and leaves a replica empty.
VALUES = {
    **{"num_units": 8, "num_layers": 1, "attention_program": "mul,linear,tanh", "dropout": 0.0},
    **{"batch_size": 199, "num_buckets": 1, "num_train_steps": 10, "max_gradient_norm": 0.5},
    **{"optimizer": "adam", "learning_rate": 0.01, "init_weight": 0.5},
}


def new_run(data, devices=None, **overrides):
    settings = NMT_NAS.settings_from(VALUES, overrides)
    return TranslationRun(settings, load_training_data(data, settings), devices)


def train(run):
    return list(run.trainer.run(run.batches_from)), checkpoints.values_of(run.trainer.named_state())


@pytest.fixture(scope="module")
def one_device(tiny_data):
    reports, state = train(new_run(tiny_data))
    assert [report.sequences for report in reports] == [199, 1] * 5
    assert all(report.grad_norm > VALUES["max_gradient_norm"] for report in reports)
    return reports, state


def assert_same_state(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-5, err_msg=name)


def test_two_logical_cpus_equal_one(tiny_data, one_device):
    devices = Devices.open(DeviceConfig(num_gpus=2))
    assert devices.strategy.num_replicas_in_sync == 2
    reports, state = train(new_run(tiny_data, devices))
    for report, expected in zip(reports, one_device[0], strict=True):
        assert (report.loss, report.grad_norm) == pytest.approx(
            (expected.loss, expected.grad_norm), rel=1e-5
        )
        assert (report.words, report.predictions) == (expected.words, expected.predictions)
    assert_same_state(state, one_device[1])


def test_lanes_and_accumulation_equal_one_device(tiny_data, one_device):
    run = new_run(tiny_data, Devices(lanes=2), accumulation_steps=3)
    assert_same_state(train(run)[1], one_device[1])


def test_two_worker_processes_equal_one(tiny_data, one_device, tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as first,
        socket.create_server(("127.0.0.1", 0)) as second,
    ):
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
    command = [
        sys.executable,
        "-m",
        "nmt_nas",
        "train",
        f"--data_dir={tiny_data.path}",
        f"--out_dir={tmp_path}",
    ]
    command += [f"--{name}={value}" for name, value in VALUES.items()]
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("TF_NUM_")
    }
    workers = [
        subprocess.Popen(
            command,
            env=environment
            | {
                "TF_CONFIG": json.dumps(
                    {"cluster": cluster, "task": {"type": "worker", "index": index}}
                )
            },
            stderr=subprocess.PIPE,
            text=True,
        )
        for index in range(2)
    ]
    try:
        for worker in workers:
            errors = worker.communicate(timeout=240)[1]
            assert worker.returncode == 0, errors
            assert errors.count("No GPU found") == 1
    finally:
        for worker in workers:
            worker.kill()
    assert_same_state(checkpoints.read(tmp_path / "translate.ckpt-10"), one_device[1])


def test_a_bad_cluster_is_explained(cli, tiny_data, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", '{"cluster": {}}')
    assert (
        "TF_CONFIG must be"
        in cli("train", f"--data_dir={tiny_data.path}", f"--out_dir={tmp_path}", status=2).err
    )
