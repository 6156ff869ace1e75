"""The tutorial's evaluations of the live weights: a sample, perplexities, and decoded metrics."""

import random
import time
from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from nmt_nas.errors import InputError
from nmt_nas.text.corpus import Corpus
from nmt_nas.translation.run import TranslationRun
from nmt_nas.tutorial.decoder import LineDecoder, say, timed
from nmt_nas.tutorial.job import Job

Pairs = list[tuple[str, str]]
Scores = dict[str, dict[str, float]]  # By label, such as dev or avg_test, and then by metric.


class Evaluator:
    """Where a run keeps a moving average of its weights, that is what is evaluated."""

    def __init__(self, job: Job, run: TranslationRun, splits: Mapping[str, Pairs]) -> None:
        inference = run.inference
        self._job = job
        self._inference = inference
        self._averaged = run.trainer.averaged
        self._splits = splits
        self._decoder = LineDecoder(job, inference)
        decoding = job.settings.decoding
        limits = (decoding.src_max_len_infer, decoding.tgt_max_len_infer)
        vocabularies = (inference.source, inference.target)
        self._corpora = {
            name: Corpus(pairs, vocabularies, limits) for name, pairs in splits.items()
        }
        for name, corpus in self._corpora.items():
            if not len(corpus):
                raise InputError(f"--{name}_prefix has no pair with text on both sides.")

    def sample(self, step: int) -> None:
        number = random.Random(step).randrange(len(self._splits["dev"]))
        source, reference = self._splits["dev"][number]
        with self._averaged():
            translation, image = self._decoder.decode_one(source)
        say(f"  # {number}\n    src: {source}\n    ref: {reference}\n    nmt: {translation}")
        if image is not None:
            tf.summary.image("attention_images", image[None], step)

    def perplexity(self, split: str) -> float:
        batch_size = self._job.settings.scoring_batch_size
        with self._averaged():
            return self._inference.perplexity(self._corpora[split], batch_size)

    def perplexities(self, step: int) -> Scores:
        scores = {}
        for split in self._splits:
            started = time.time()
            value = self.perplexity(split)
            say(timed(f"  eval {split}: perplexity {value:.2f}", started))
            tf.summary.scalar(f"{split}_ppl", tf.constant(value, tf.float64), step)
            scores[split] = {"ppl": value}
        return scores

    def external(self, step: int, folder: Path, label_prefix: str = "") -> Scores:
        """Decodes each split into `folder`."""
        scores = {}
        for split, pairs in self._splits.items():
            label = label_prefix + split
            sources, references = zip(*pairs, strict=True)
            say(f"# External evaluation, global step {step}")
            with self._averaged():
                outputs = self._decoder.decode_to_file(sources, folder / f"output_{label}")
            scores[label] = self._decoder.score(outputs, references)
            for metric, value in scores[label].items():
                say(f"  {metric} {label}: {value:.1f}")
                tf.summary.scalar(f"{label}_{metric}", value, step)
        return scores


def summarize(perplexities: Scores, decoded: Scores) -> str:
    """As in "dev ppl 27.91, dev bleu 0.0, avg_dev bleu 0.0, test ppl 26.53, ..."."""
    parts = []
    for split, scores in perplexities.items():
        parts.append(f"{split} ppl {scores['ppl']:.2f}")
        for label in (split, f"avg_{split}"):
            parts += [
                f"{label} {metric} {value:.1f}" for metric, value in decoded.get(label, {}).items()
            ]
    return ", ".join(parts)
