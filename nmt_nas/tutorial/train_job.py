"""The tutorial's training run, on the library's model and loop."""

import glob
import itertools
import secrets
from collections.abc import Iterator
from pathlib import Path

from nmt_nas.errors import DivergedError, InputError
from nmt_nas.text.config import TextConfig
from nmt_nas.text.corpus import Corpus
from nmt_nas.text.lines import read_pairs, side_path
from nmt_nas.training.checkpoints import list_checkpoints
from nmt_nas.training.devices import Devices
from nmt_nas.training.session import claim
from nmt_nas.translation.run import TranslationRun
from nmt_nas.translation.sides import TrainingData
from nmt_nas.tutorial.decoder import say_hparams
from nmt_nas.tutorial.evaluator import Evaluator
from nmt_nas.tutorial.job import Job
from nmt_nas.tutorial.session import TutorialSession


def train(job: Job) -> None:
    config, call = job.config, job.call
    if job.settings.training.early_stopping_metric not in ("perplexity", *config.metric_names):
        raise InputError("--early_stopping_metric must be perplexity or one of --metrics.")
    if any((job.out_dir / name).exists() for name in ("model.json", "reader.json")):
        raise InputError(f"{job.out_dir} holds a model of another binary. Choose a new --out_dir.")
    devices = Devices.open(job.devices)
    if not job.has_seed:  # As in the original, unseeded runs differ. The seed drawn is saved.
        job = job.with_seed(devices.from_chief(secrets.randbelow(2**31)))
    settings, sides = job.settings, job.folder.sides()
    vocabularies = [side.vocabulary for side in sides]
    prefixes = {"dev": config.dev_prefix, "test": config.test_prefix}
    splits = {split: list(_pairs(job, prefix)) for split, prefix in prefixes.items() if prefix}
    limits = (settings.batches.src_max_len, settings.batches.tgt_max_len)
    corpus = Corpus(_pairs(job, config.train_prefix), vocabularies, limits)
    if not len(corpus):
        raise InputError("--train_prefix has no pair with text on both sides.")
    say_hparams(job.hparams(sides))

    # Users make this folder themselves, and keep logs in it.
    with claim(job.out_dir, None, devices):
        text = TextConfig(tokenized=True, subword_option=job.folder.vocab.subword_option)
        run = TranslationRun(settings, TrainingData(sides, corpus, splits["dev"], text), devices)
        session = TutorialSession(job, run, sides, Evaluator(job, run.inference, splits))
        if saved := list_checkpoints(job.out_dir) or ([Path(call.ckpt)] if call.ckpt else []):
            session.resume(saved, job.folder.read_checkpoint)
        elif call.init_from:
            job.folder.load_weights(run.model.named_weights(), settings.decoding)
        try:
            session.run(run.batches_from)
        except DivergedError as error:
            if devices.is_chief:
                session.log(f"  step {error.step} overflow, stop early")
            raise


def _pairs(job: Job, prefix: str) -> Iterator[tuple[str, str]]:
    source, target = job.folder.text.src, job.folder.text.tgt
    stems = [prefix]
    if not side_path(prefix, source).exists():
        matches = sorted(glob.glob(f"{prefix}.{source}"))  # noqa: PTH207  The pattern may be absolute.
        stems = [match.removesuffix(f".{source}") for match in matches] or stems
    return itertools.chain.from_iterable(
        read_pairs(side_path(stem, source), side_path(stem, target)) for stem in stems
    )
