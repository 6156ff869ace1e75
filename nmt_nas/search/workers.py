"""The Dask work queue: local processes on loopback, or a cluster's scheduler."""

import asyncio
import collections
import concurrent.futures
import contextlib
import dataclasses
import itertools
import logging
import math
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import cloudpickle
import dask
import distributed
import psutil
from dask.system import CPU_COUNT

from nmt_nas import gpus, plugins
from nmt_nas.errors import InputError, RunError
from nmt_nas.runtime import claim_process
from nmt_nas.search.config import WorkerConfig
from nmt_nas.search.task import Outcome, State
from nmt_nas.watchdog import exit_if_stalled

_log = logging.getLogger(__name__)
_BYTES_A_WORKER = 1.5e9  # TensorFlow and a small child.
_LEAVE_CTRL_C_TO_THE_DRIVER = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
_LOCAL_SETTINGS = {
    "distributed.scheduler.allowed-failures": 1,
    # Dask's default returns freed memory to the system at once; a step would fault it all back in.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**30,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
    # Idle bookkeeping would take time from the children's cores.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "10s",
}


@dataclasses.dataclass(frozen=True)
class _Share:
    """What one local worker may use."""

    threads: int
    gpu: str  # Empty for none.


class Workers:
    """Each piece of work comes back with its ticket, and its result or a failed `Outcome`."""

    def __init__(
        self, client: distributed.Client, shares: Sequence[_Share], stall_minutes: float
    ) -> None:
        """`shares` has an entry for each local worker, and none for a cluster."""
        self._client = client
        self._shares = shares
        self._stall_minutes = stall_minutes
        self._running: dict[distributed.Future, tuple[Any, int]] = {}  # Ticket and local worker.
        self._done: queue.SimpleQueue[distributed.Future] = queue.SimpleQueue()
        self._cluster_threads = 0
        self._counted_at = -math.inf
        self._devices_named: set[str] = set()

    @property
    def busy(self) -> int:
        return len(self._running)

    def capacity(self) -> int:
        """At least 1, so that a child is waiting when a cluster's first worker joins."""
        if self._shares:
            return len(self._shares)
        if time.monotonic() - self._counted_at > 1:  # Asking takes as long as queueing a child.
            self._cluster_threads = sum(self._client.nthreads().values())
            self._counted_at = time.monotonic()
        return max(1, self._cluster_threads)

    def submit(self, ticket: Any, work: Callable[[], Any]) -> None:
        taken = {number for _, number in self._running.values()}
        free = min(set(range(self.busy + 1)) - taken)
        share = self._shares[free] if self._shares else None
        future = self._client.submit(
            _do,
            # Unpickling a plugin's code may import TensorFlow, which `_do` must first set up.
            cloudpickle.dumps((work, plugins.OPS, plugins.FILES)),
            share,
            self._stall_minutes,
            pure=False,
            retries=1,
            resources={f"worker{free}": 1} if share else None,
        )
        self._running[future] = ticket, free
        future.add_done_callback(self._done.put)

    def next_result(self, timeout: float) -> tuple[Any, Any] | None:
        try:
            future = self._done.get(timeout=timeout)
        except queue.Empty:
            return None
        ticket, _ = self._running.pop(future)
        try:
            result, device = future.result()
        except InputError:
            raise
        except distributed.KilledWorker:
            cause = "Its workers kept dying: out of memory, killed, or past --stall_minutes."
        except concurrent.futures.CancelledError:
            raise RunError("The Dask scheduler has gone. The same command resumes.") from None
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
        else:
            if device and device not in self._devices_named:
                self._devices_named.add(device)
                _log.info("A worker computes on %s.", device)
            return ticket, result
        return ticket, Outcome(State.FAILED, cause=cause)


class InDriver:
    """For work that takes less time than sending it would."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Any, Callable[[], Any]]] = []

    @property
    def busy(self) -> int:
        return len(self._waiting)

    def capacity(self) -> int:
        return 1

    def submit(self, ticket: Any, work: Callable[[], Any]) -> None:
        self._waiting.append((ticket, work))

    def next_result(self, timeout: float) -> tuple[Any, Any]:
        ticket, work = self._waiting.pop(0)
        return ticket, work()


AnyWorkers = Workers | InDriver


def results_of(
    workers: AnyWorkers, work: Iterable[tuple[Any, Callable[[], Any]]]
) -> Iterator[tuple[Any, Any]]:
    """Gives each ticket with its result, as they arrive. After a failure, nothing new starts."""
    waiting = collections.deque(work)
    while waiting or workers.busy:
        while waiting and workers.busy < workers.capacity():
            workers.submit(*waiting.popleft())
        if finished := workers.next_result(timeout=1):
            _, result = finished
            if isinstance(result, Outcome) and result.state is State.FAILED:
                waiting.clear()
            yield finished


def count_workers(config: WorkerConfig) -> int:
    """Gives how many children would run at once, without starting any worker."""
    if not config.scheduler_address:
        return len(_share_this_machine(config))
    with _connect(config.scheduler_address) as client:
        return max(1, sum(client.nthreads().values()))


@contextlib.contextmanager
def start_workers(config: WorkerConfig) -> Iterator[Workers]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(_unwinding_on_sigterm())
        shares = []
        if config.scheduler_address:
            client = stack.enter_context(_connect(config.scheduler_address))
            if not client.nthreads():
                _log.info("Waiting for workers to join %s.", config.scheduler_address)
        else:
            shares = _share_this_machine(config)
            stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
            cluster = stack.enter_context(_local_cluster(len(shares)))
            client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
        yield Workers(client, shares, config.stall_minutes)


def _share_this_machine(config: WorkerConfig) -> list[_Share]:
    """By default there is one for each GPU or core, as far as the memory goes. More share GPUs."""
    names = [gpu.name for gpu in gpus.usable_gpus(config.num_gpus)]
    fitting = max(1, int(psutil.virtual_memory().available / _BYTES_A_WORKER))
    count = config.workers or min(len(names) or CPU_COUNT, fitting)
    threads = max(1, CPU_COUNT // count)
    return [
        _Share(threads, name) for name in itertools.islice(itertools.cycle(names or [""]), count)
    ]


@contextlib.contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """By default SIGTERM ends Python on the spot, which would leave the workers' queues behind."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return

    def unwind(number: int, frame: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # A second one does not wait.
        raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextlib.contextmanager
def _local_cluster(count: int) -> Iterator[distributed.LocalCluster]:
    with distributed.LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        processes=True,
        # With a wildcard host, Dask would open a socket to the outside to learn its address.
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        memory_limit=0,
        silence_logs=logging.CRITICAL,
        preload=[_LEAVE_CTRL_C_TO_THE_DRIVER],
    ) as cluster:
        # A resource of its own lets work wait for its worker to restart. Otherwise Dask would
        # queue it behind another child, and count that one's crash against both.
        for number in range(count):
            options = {**cluster.new_spec["options"], "resources": {f"worker{number}": 1}}
            cluster.worker_spec[number] = {**cluster.new_spec, "options": options}
        cluster.sync(lambda: cluster)  # Awaiting a cluster starts its workers.
        yield cluster


def _connect(address: str) -> distributed.Client:
    async def knock() -> None:
        security = distributed.Security().get_connection_args("client")
        await (await distributed.comm.connect(address, timeout=10, **security)).close()

    try:
        # A client that fails to start takes 20 s to be collected, so a bare connection goes first.
        # It has a thread of its own, since a notebook's already runs an event loop.
        with concurrent.futures.ThreadPoolExecutor() as thread:
            thread.submit(asyncio.run, knock()).result()
        return distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot reach --scheduler_address={address}: {error}. Check the address, and this "
            "machine's DASK_DISTRIBUTED__COMM__* settings for TLS."
        ) from None


def _do(pickled: bytes, share: _Share | None, stall_minutes: float) -> tuple[Any, str]:
    """Runs in a worker. Gives the work's result, and the device that TensorFlow has there."""
    if share:  # A worker imports TensorFlow in its first child, after this.
        os.environ["TF_NUM_INTRAOP_THREADS"] = str(share.threads)
        os.environ["TF_NUM_INTEROP_THREADS"] = str(share.threads)
        os.environ[gpus.VISIBLE] = share.gpu
    claim_process()
    logging.getLogger("tensorflow").addFilter(_is_not_about_retracing)
    # Dask restarts a worker that exits, and queues its work again.
    with exit_if_stalled(60 * stall_minutes):
        work, ops, files = cloudpickle.loads(pickled)
        plugins.OPS.update(ops)
        plugins.FILES.update(files)
        return work(), _device_in_use()


def _device_in_use() -> str:
    if "tensorflow" not in sys.modules:  # A plugin's task may have no use for it.
        return ""
    from nmt_nas.training.devices import describe_in_use

    device = describe_in_use()
    if "GPU" not in device and gpus.visible_cards():
        return f"{device}, since TensorFlow cannot use its GPU. {gpus.CURE}"
    return device


def _is_not_about_retracing(record: logging.LogRecord) -> bool:
    """TensorFlow warns of it, and each child has to be traced."""
    return "triggered tf.function retracing" not in record.getMessage()
