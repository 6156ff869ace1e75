"""tensorflow/nmt, which must be on PYTHONPATH. `python original.py binary FLAGS` is its binary."""

from __future__ import annotations

import argparse
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf
from nmt import inference, model_helper, nmt
from nmt.utils import misc_utils, nmt_utils
from timing import Contender, Job, main


class Original(Contender):
    def __init__(self, job: Job) -> None:
        self._job = job
        parser = argparse.ArgumentParser()
        nmt.add_arguments(parser)
        flags, _ = parser.parse_known_args([f"--{k}={v}" for k, v in job.settings.items()])
        flags.src = job.src
        flags.tgt = job.tgt
        flags.out_dir = job.model_dir
        flags.num_gpus = 0
        flags.train_prefix = f"{job.data_dir}/train"
        flags.vocab_prefix = f"{job.data_dir}/vocab"
        self._hparams = nmt.extend_hparams(nmt.create_hparams(flags))
        create = getattr(
            model_helper, f"create_{'infer' if job.work == 'decode' else 'train'}_model"
        )
        self._graph = create(inference.get_model_creator(self._hparams), self._hparams)
        threads = misc_utils.get_config_proto(False, True, job.threads, job.threads)
        self._session = tf.Session(graph=self._graph.graph, config=threads)

    def steps(self) -> Iterator[int]:
        self.load()
        while True:
            graph = self._graph
            self._session.run(graph.iterator.initializer, {graph.skip_count_placeholder: 0})
            try:
                while True:
                    yield int(graph.model.train(self._session)[1].predict_count)
            except tf.errors.OutOfRangeError:
                continue

    def save(self) -> None:
        self._graph.model.saver.save(self._session, f"{self._job.model_dir}/translate.ckpt")

    def load(self) -> None:
        with self._graph.graph.as_default():
            model_helper.create_or_load_model(
                self._graph.model, self._job.model_dir, self._session, "benchmark"
            )

    def decode(self, path: str) -> list[list[str]]:
        graph = self._graph
        hparams = self._hparams
        output = Path(self._job.model_dir) / "output"
        feed = {
            graph.src_placeholder: inference.load_data(path),
            graph.batch_size_placeholder: hparams.infer_batch_size,
        }
        self._session.run(graph.iterator.initializer, feed)
        nmt_utils.decode_and_evaluate(
            *("infer", graph.model, self._session, str(output), None, [], ""),
            *(hparams.beam_width, hparams.eos),
            infer_mode=hparams.infer_mode,
        )
        return [line.split() for line in output.read_text(encoding="utf-8").splitlines()]


if __name__ == "__main__":
    if sys.argv[1] == "binary":
        del sys.argv[1]
        runpy.run_module("nmt.nmt", run_name="__main__")
    else:
        main(Original)
