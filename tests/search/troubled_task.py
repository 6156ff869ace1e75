"""A plugin for real processes. Its --data_dir is where it notes each try, and its worker."""

import os
import time
import zlib
from pathlib import Path

from nmt_nas import api


@api.register_task("troubled")
class Troubled(api.Task):
    metrics = ("perplexity",)

    @classmethod
    def create(cls, data_dir, child, reward_metric):
        task = cls()
        task.log = Path(data_dir) / "tries"
        return task

    def train(self, job):
        (text,) = job.candidate.values()
        with self.log.open("a") as file:
            file.write(f"{os.getpid()} {text}\n")
        is_first = self.log.read_text().split().count(text) == 1
        if text == "mul,add,add" or (text == "mul,tanh,tanh" and is_first):
            os._exit(1)
        if text == "mul,relu,tanh" and is_first:
            raise MemoryError
        time.sleep(600 if text == "mul,linear,tanh" and is_first else 0.02)
        return api.Outcome(
            "complete", metrics={"perplexity": 5 + zlib.crc32(text.encode()) / 2**32}
        )
