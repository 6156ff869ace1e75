"""Stand-ins for a task and for Dask."""

import contextlib
import dataclasses
import math
import random
import zlib

from nmt_nas.search.strategies.catalog import SearchSettings
from nmt_nas.search.task import Outcome, Task

Search = SearchSettings.with_strategies()


@dataclasses.dataclass(frozen=True)
class MadeUpTask(Task):
    name, metrics = "made_up", ("perplexity",)
    trouble: str = ""  # What happens to the programs that contain `when`.
    when: str = "relu"

    def stock_candidate(self, flag):
        return {"attention": "luong"}

    def train(self, job):
        (text,) = job.candidate.values()
        perplexity = 5 + zlib.crc32(text.encode()) % 1000 / 100
        if self.trouble and self.when in text:
            if self.trouble == "fails":
                return Outcome("failed", cause="out of memory")
            perplexity = math.nan
        return Outcome("complete", 7, 11, {"perplexity": perplexity})


class ShuffledWorkers:
    def __init__(self):
        self.size, self.results_left = 3, math.inf
        self.trained, self.told, self.running = [], [], []

    @contextlib.contextmanager
    def start(self, config):
        self.config = config
        self.running, self.random = [], random.Random(0)
        yield self

    @property
    def busy(self):
        return len(self.running)

    def capacity(self):
        return self.size

    def submit(self, ticket, work):
        self.running.append((ticket, work))

    def next_result(self, timeout):
        self.results_left -= 1
        if self.results_left < 0:
            raise KeyboardInterrupt
        ticket, work = self.running.pop(self.random.randrange(self.busy))
        self.trained.append(getattr(ticket, "architecture", ticket))
        return ticket, work()
