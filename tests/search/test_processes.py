"""Studies in real processes, which die, hang, and are killed."""

import collections
import contextlib
import csv
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import dask
import psutil
import pytest

from nmt_nas.errors import InputError
from nmt_nas.search.config import WorkerConfig
from nmt_nas.search.workers import start_workers

PLUGIN = f"--plugin={Path(__file__).with_name('troubled_task.py')}"
DASK = Path(sys.executable).with_name("dask")


@pytest.fixture
def start():
    processes = []
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)

    def run(*command):
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(command, process_group=0, **pipes))
        return processes[-1]

    yield run
    signal.signal(signal.SIGINT, before)
    for process in processes:
        with contextlib.suppress(ProcessLookupError), process:
            os.killpg(process.pid, signal.SIGKILL)


def search(folder, *flags):
    folder.mkdir(exist_ok=True)
    task = [PLUGIN, "--task=troubled", f"--data_dir={folder}", "--strategy=evolution"]
    return [sys.executable, "-m", "nmt_nas", "search", *task, f"--out_dir={folder}/study", *flags]


def wait_for(condition, driver=None):
    deadline = time.monotonic() + 90
    while not condition():
        assert driver is None or driver.poll() is None, driver.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def tries(folder):
    path = folder / "tries"
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def rows(folder):
    with (folder / "study" / "results.csv").open() as file:
        return [(row["architecture"], row["state"], row["score"]) for row in csv.DictReader(file)]


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_after_a_kill_and_an_interrupt_a_study_ends_as_an_unbroken_one(start, tmp_path):
    flags = ["--workers=1", "--max_children=60", "--space=tree"]
    whole, broken = start(*search(tmp_path / "whole", *flags)), tmp_path / "broken"
    for count, stop in ((10, signal.SIGKILL), (25, signal.SIGTERM), (40, signal.SIGINT)):
        driver = start(*search(broken, *flags))
        wait_for(lambda count=count: len(tries(broken)) >= count, driver)
        family = psutil.Process(driver.pid).children(recursive=True)
        (os.killpg if stop == signal.SIGINT else os.kill)(driver.pid, stop)
        wait_for(lambda family=family: all(map(is_gone, family)))
        printed = driver.communicate()[1]
        if stop == signal.SIGTERM:
            assert driver.returncode == 143
            assert "leaked" not in printed and "Traceback" not in printed
    assert driver.returncode == 130 and "Traceback" not in printed
    assert "To go on, run:\n  nmt-nas search --plugin" in printed
    assert start(*search(broken, *flags)).wait(90) == whole.wait(90) == 0
    assert rows(broken) == rows(tmp_path / "whole")


def test_a_worker_that_dies_hangs_or_runs_out_of_memory_costs_one_retry(start, tmp_path):
    once, always = ["mul,tanh,tanh", "mul,relu,tanh", "mul,linear,tanh"], "mul,add,add"
    flags = [f"--baselines={';'.join([always, *once])}", "--stall_minutes=0.05", "--workers=2"]
    driver = start(*search(tmp_path, *flags, "--max_children=1"))
    assert "Its workers kept dying" in driver.communicate(timeout=60)[1]
    states = {name.split("=")[-1]: state for name, state, _ in rows(tmp_path)}
    assert (driver.returncode, states.pop(always)) == (0, "failed")
    assert set(states.values()) == {"complete"}
    counts = collections.Counter(text for _, text in tries(tmp_path))
    assert [counts[text] for text in (*once, always)] == [2] * 4


def test_a_cluster_whose_workers_join_late_and_are_killed(start, tmp_path):
    local = ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]
    scheduler = start(DASK, "scheduler", *local, "--port=0")
    address = next(line for line in scheduler.stderr if "Scheduler at:" in line).split()[-1]
    first = start(DASK, "worker", address, *local, "--nthreads=1", "--no-nanny")
    flags = [f"--scheduler_address={address}", "--space=tree"]
    driver = start(*search(tmp_path, *flags, "--max_children=60"))
    wait_for(lambda: len(tries(tmp_path)) > 5, driver)
    first.kill()
    late = start(DASK, "worker", address, *local, "--nthreads=1", "--no-nanny")
    assert driver.wait(90) == 0
    assert [state for _, state, _ in rows(tmp_path)] == ["complete"] * 60
    assert {int(pid) for pid, _ in tries(tmp_path)} == {first.pid, late.pid}
    assert scheduler.poll() is late.poll() is None


@pytest.mark.parametrize(
    ("scheme", "cause"), [("tls", "ssl_context"), ("tcp", "encryption required"), ("htp", "htp")]
)
def test_an_address_that_does_not_fit_the_tls_settings_is_explained(scheme, cause):
    encryption = {"distributed.comm.require-encryption": scheme == "tcp"}
    with socket.create_server(("127.0.0.1", 0)) as server, dask.config.set(encryption):
        config = WorkerConfig(scheduler_address=f"{scheme}://127.0.0.1:{server.getsockname()[1]}")
        with pytest.raises(InputError, match=f"Cannot reach .*{cause}"), start_workers(config):
            pass
