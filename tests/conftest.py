import functools
import os
from pathlib import Path

# Test processes run side by side, on models too small to gain from threads.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
os.environ["CUDA_VISIBLE_DEVICES"] = ""
# A compiled step runs twice here, so optimising its machine code takes longer than it saves.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
)

import hypothesis
import pytest

import nmt_nas  # noqa: F401  Sets TensorFlow's environment.

# isort: split
import tensorflow as tf

from nmt_nas.__main__ import main
from nmt_nas.api import planning
from nmt_nas.api.planner import Planner
from nmt_nas.nmt import main as tutorial_main
from nmt_nas.runtime import collect_garbage_less_often
from nmt_nas.search import workers as work_queue
from nmt_nas.text.config import TextConfig
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.preparation import PrepareConfig, prepare
from nmt_nas.training.speed import Speed
from nmt_nas.translation.search_task import TranslationTask
from tests import quick_tensorflow
from tests.paths import CASES
from tests.search.test_races import Landscape
from tests.workers import ShuffledWorkers

CORPUS = CASES / "corpus"

quick_tensorflow.run_eager_ops_directly()
quick_tensorflow.keep_no_tracebacks()
quick_tensorflow.remember_protocols()
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
collect_garbage_less_often()
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps the tests out of the user's ~/.cache."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real corpora, whose licences keep them out of this repository."""
    if not os.environ.get("NMT_NAS_TEST_DATA"):
        pytest.skip("NMT_NAS_TEST_DATA is not set")
    return Path(os.environ["NMT_NAS_TEST_DATA"])


def prepared(folder, dev_prefix, test_prefix):
    prefixes = PrepareConfig(str(CORPUS / "train"), str(dev_prefix), str(test_prefix))
    prepare(folder, TextConfig("src", "tgt", tokenized=True), prefixes)
    return DataFolder.open(folder)


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    """A data folder of the reference cases' invented corpus."""
    return prepared(tmp_path_factory.mktemp("data"), CORPUS / "dev", CORPUS / "batch")


@pytest.fixture(scope="session")
def short_dev(tmp_path_factory):
    """The same with short held-out sentences, since untraced scoring goes token by token."""
    folder = tmp_path_factory.mktemp("short_dev")
    for split in ("dev", "batch"):
        for language in ("src", "tgt"):
            lines = (CORPUS / f"{split}.{language}").read_text().splitlines()
            starts = (" ".join(line.split()[:3]) for line in lines[:4])
            (folder / f"{split}.{language}").write_text("\n".join(starts))
    return prepared(folder / "data", folder / "dev", folder / "batch")


@pytest.fixture
def cli(capsys):
    """Runs `nmt-nas` in this process, checks its exit status, and gives what it printed."""

    def run(*arguments, status=0, main=main):
        capsys.readouterr()
        found = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


@pytest.fixture
def nmt(cli):
    """The same for `python -m nmt_nas.nmt`."""
    return functools.partial(cli, main=tutorial_main)


@pytest.fixture
def in_process(monkeypatch):
    """Trains a study's children here, since a Dask worker takes long to start and to trace."""
    workers = ShuffledWorkers()
    monkeypatch.setattr(work_queue, "start_workers", workers.start)
    return workers


@pytest.fixture
def known_speed(monkeypatch):
    """Stands in for the measurement of the machine. Change its "speed" to move to another one."""
    machine = {"speed": Speed(product=2e-11, value=2e-10, launch=2e-6, tracing=5e-4, lanes=1)}
    monkeypatch.setattr(planning, "machine_speed", lambda *_: machine["speed"])
    return machine


@pytest.fixture
def made_up_scores(monkeypatch, in_process, known_speed):
    task = Landscape()
    monkeypatch.setattr(TranslationTask, "train", lambda _, job: task.train(job))
    return task


@pytest.fixture
def uncounted(monkeypatch):
    """Counting a child's parameters builds its model, which is slower than all else it needs."""
    monkeypatch.setattr(Planner, "_parameters", lambda _, settings: settings.model.num_units)


@pytest.fixture
def untraced():
    with quick_tensorflow.op_by_op():
        yield
