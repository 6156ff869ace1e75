"""The tutorial's training run, on the library's model and loop."""

import glob
import itertools
import secrets
from collections.abc import Iterator

from nmt_nas.errors import DivergedError, InputError
from nmt_nas.scores import PERPLEXITY
from nmt_nas.text.corpus import Corpus
from nmt_nas.text.lines import read_pairs, side_path
from nmt_nas.training.checkpoints import list_checkpoints
from nmt_nas.training.devices import Devices
from nmt_nas.training.fit import fit
from nmt_nas.translation.data import HeldOut, TrainingData, warn_of_losses
from nmt_nas.translation.run import TranslationRun
from nmt_nas.tutorial.decoder import say_hparams
from nmt_nas.tutorial.evaluator import Evaluator
from nmt_nas.tutorial.job import Job
from nmt_nas.tutorial.session import TutorialSession


def train(job: Job) -> None:
    config = job.config
    _check(job)
    saved = list_checkpoints(job.out_dir)
    devices = Devices.open(job.devices)
    if not job.has_seed:  # As in the original, unseeded runs differ. The seed drawn is saved.
        job = job.with_seed(devices.from_chief(secrets.randbelow(2**31)))

    sides = job.folder.sides
    prefixes = {"dev": config.dev_prefix, "test": config.test_prefix}
    splits = {split: list(_pairs(job, prefix)) for split, prefix in prefixes.items() if prefix}
    vocabularies = [side.vocabulary for side in sides]
    limits = job.settings.data_request.length_limits
    corpus = Corpus(_pairs(job, config.train_prefix), vocabularies, limits)
    if not len(corpus):
        raise InputError("--train_prefix has no pair with text on both sides.")
    say_hparams(job.hparams(sides))
    warn_of_losses(corpus)

    dev = HeldOut(splits["dev"], sides, job.folder.tokenizer())
    run = TranslationRun(job.settings, TrainingData(sides, corpus, dev), devices)
    session = TutorialSession(job, run, saved, Evaluator(job, run, splits))
    try:
        fit(run, session=session)
    except DivergedError as error:
        if devices.is_chief:
            session.log(f"  step {error.step} overflow, stop early")
        raise


def _check(job: Job) -> None:
    watched = job.settings.training.early_stopping_metric
    if watched not in (PERPLEXITY.name, *job.config.metric_names):
        raise InputError("--early_stopping_metric must be perplexity or one of --metrics.")
    if any((job.out_dir / name).exists() for name in ("model.json", "reader.json")):
        raise InputError(f"{job.out_dir} holds a model of another binary. Choose a new --out_dir.")


def _pairs(job: Job, prefix: str) -> Iterator[tuple[str, str]]:
    source = job.folder.text.src
    target = job.folder.text.tgt
    stems = [prefix]
    if not side_path(prefix, source).exists():
        matches = sorted(glob.glob(f"{prefix}.{source}"))  # noqa: PTH207  The pattern may be absolute.
        stems = [match.removesuffix(f".{source}") for match in matches] or stems
    return itertools.chain.from_iterable(
        read_pairs(side_path(stem, source), side_path(stem, target)) for stem in stems
    )
