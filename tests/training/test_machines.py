"""GPUs and network disks, through stand-ins for the programs and tables that report them."""

import collections
import contextlib
import errno
import sqlite3
import subprocess
import sys

import psutil
import pytest
import tensorflow as tf

from nmt_nas import api, folders, gpus, runtime, watchdog
from nmt_nas.console import show_logs
from nmt_nas.errors import InputError
from nmt_nas.search import workers
from nmt_nas.search.config import WorkerConfig
from nmt_nas.search.store import Store
from nmt_nas.training import devices
from nmt_nas.training.config import DeviceConfig, TrainingConfig

UUIDS = ["GPU-aa11", "GPU-ab22", "GPU-cc33"]
Mount = collections.namedtuple("Mount", "mountpoint fstype opts")


@pytest.fixture
def three_cards(tmp_path, monkeypatch):
    program = tmp_path / "nvidia-smi"
    program.write_text(f"#!/bin/sh\nprintf '%s\\n' {' '.join(UUIDS)}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv(gpus.VISIBLE)
    show_logs()
    forget = (gpus._ask_tensorflow.cache_clear, gpus.warn_of_unused_card.cache_clear)
    yield
    for clear in forget:
        clear()


def tensorflow_finds(capabilities, monkeypatch):
    monkeypatch.setattr(gpus, "_ASK_TENSORFLOW", f"print({capabilities})")


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ("", []),
        ("-1", []),
        ("NoDevFiles", []),
        ("2, 0", ["2", "0"]),
        ("0,2,-1,1", ["0", "2"]),  # The example of CUDA's programming guide.
        ("1,7,0", ["1"]),
        ("GPU-cc,0", ["GPU-cc", "0"]),
        ("GPU-a", []),
        ("1,1", []),
        ("MIG-1234", ["MIG-1234"]),
    ],
)
def test_visible_devices_are_read_as_cuda_reads_them(listed, expected, three_cards, monkeypatch):
    assert gpus.visible_cards() == UUIDS
    monkeypatch.setenv(gpus.VISIBLE, listed)
    assert gpus.visible_cards() == expected


def test_without_cudas_libraries_a_search_takes_every_core_and_names_the_cure(three_cards, capsys):
    if tf.config.list_physical_devices("GPU"):
        pytest.skip("TensorFlow has a GPU here")
    shares = workers._share_this_machine(WorkerConfig(workers=2))
    assert [share.gpu for share in shares] == ["", ""]
    assert capsys.readouterr().err.count("nmt-nas[gpu]") == 1
    assert gpus.has_bfloat16() == runtime.processor_has("avx512_bf16", "amx_bf16")
    assert "nmt-nas[gpu]" in workers._device_in_use()


def test_training_names_the_cure_too(three_cards, capsys):
    devices.Devices.local(DeviceConfig(num_gpus=0))
    assert not capsys.readouterr().err
    devices.Devices.local(DeviceConfig())
    assert "nmt-nas[gpu]" in capsys.readouterr().err


def test_workers_share_the_gpus_that_are_asked_for(three_cards, monkeypatch):
    tensorflow_finds([8, 8, 7], monkeypatch)

    def cards(**flags):
        return [share.gpu for share in workers._share_this_machine(WorkerConfig(**flags))]

    assert cards(workers=3) == UUIDS
    assert cards(workers=4, num_gpus=2) == UUIDS[:2] * 2
    assert cards(workers=2, num_gpus=0) == ["", ""]
    for command in ("search", "compare"):
        assert api.NMT_NAS.read(command, {"num_gpus": 2}).values == {"num_gpus": 2}


def test_auto_precision_goes_by_the_devices_to_be_used(three_cards, monkeypatch):
    tensorflow_finds([8, 8, 7], monkeypatch)
    monkeypatch.setattr(gpus, "processor_has", lambda *_: False)
    found = [TrainingConfig.from_values({"precision": "auto", "num_gpus": n}) for n in (0, 2, 3)]
    assert [config.precision for config in found] == ["float32", "bfloat16", "float32"]


@pytest.mark.parametrize("is_ours", [True, False])
def test_only_our_own_process_hides_its_gpus_from_the_controller(is_ours, monkeypatch):
    hidden = []
    monkeypatch.setattr(runtime, "_is_our_process", is_ours)
    monkeypatch.setattr(tf.config, "set_visible_devices", lambda *chosen: hidden.append(chosen))
    (device,) = devices.driver_strategy(1).extended.worker_devices
    assert "CPU" in device
    assert hidden == [([], "GPU")] * is_ours


def test_importing_us_stops_tensorflow_from_taking_a_whole_card():
    script = "import nmt_nas, os; print(os.environ['TF_FORCE_GPU_ALLOW_GROWTH'])"
    assert subprocess.check_output([sys.executable, "-c", script], env={}).strip() == b"true"


def test_a_first_step_gets_time_to_compile_and_deterministic_ops(tiny_data, tmp_path, monkeypatch):
    limits = []
    calls = []
    monkeypatch.setattr(
        "faulthandler.dump_traceback_later", lambda limit, **_: limits.append(limit)
    )
    for name in ("enable_op_determinism", "enable_tensor_float_32_execution"):
        monkeypatch.setattr(tf.config.experimental, name, lambda *given: calls.append(given))
    tiny = {"blocks": "ffn/cross", "num_units": 8, "batch_tokens": 50, "tgt_max_len_infer": 1}
    places = {"data_dir": tiny_data.path, "out_dir": tmp_path}
    with watchdog.exit_if_stalled(60):
        api.train(num_train_steps=3, deterministic=True, **tiny, **places)
    assert sorted(set(limits)) == [60, 7260] and limits.count(7260) == 1 and limits[-1] == 60
    assert calls == [(), (False,)]


def mount(monkeypatch, folder, kind, options="rw"):
    table = [Mount("/", "ext4", "rw"), Mount(str(folder), kind, options)]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: table)
    show_logs()


@pytest.mark.parametrize(("kind", "journal"), [("xfs", "wal"), ("nfs4", "delete")])
def test_a_study_on_nfs_has_no_shared_memory_and_locks_a_file(kind, journal, tmp_path, monkeypatch):
    mount(monkeypatch, tmp_path, kind)
    with folders.claim_folder(tmp_path, "study.db"), Store.for_driver(tmp_path):
        with contextlib.closing(sqlite3.connect(tmp_path / "study.db")) as reader:
            assert reader.execute("PRAGMA journal_mode").fetchone() == (journal,)
        assert (tmp_path / ".lock").exists() == (kind == "nfs4")
        with pytest.raises(InputError, match="Another run"), folders.claim_folder(tmp_path, None):
            pass


def test_a_lock_that_cannot_hold_gets_a_warning_with_the_cause(tmp_path, monkeypatch, capsys):
    mount(monkeypatch, tmp_path, "nfs", "rw,nolock")
    with folders.claim_folder(tmp_path, None):
        assert "on nfs with the option nolock" in capsys.readouterr().err

    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    with folders.claim_folder(tmp_path, None):
        assert "No locks available" in capsys.readouterr().err
