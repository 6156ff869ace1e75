"""The steps of `auto`: prepare, perhaps search, train, score, export and report."""

import logging
from pathlib import Path
from typing import Any

from nmt_nas.api import preparing, searching
from nmt_nas.api.automatic import answering
from nmt_nas.api.automatic.folder import RECORD_FILE, AutoFolder
from nmt_nas.api.automatic.splitting import Split, search_keywords, split_time
from nmt_nas.api.flags import AutoCorpus, AutoFlags, AutoText
from nmt_nas.api.nmt_nas_binary import NMT_NAS
from nmt_nas.api.results import Built
from nmt_nas.api.suggestions import Suggestions
from nmt_nas.api.translation_models import TranslationModels
from nmt_nas.cli.parser import Keyword, PathLike
from nmt_nas.console import counted
from nmt_nas.errors import DivergedError, InputError, RunError
from nmt_nas.folders import claim_folder
from nmt_nas.limits import Limits
from nmt_nas.settings import Values, fields_of
from nmt_nas.text.data_folder import DataFolder
from nmt_nas.text.sources import training_source
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.result import Trained

_log = logging.getLogger(__name__)
_MODELS = TranslationModels(NMT_NAS)
_MOST_HELD_OUT = 1000
_PAIRS_FOR_EACH_HELD_OUT = 20
# If a search ends early or late, the final model's time stays within this factor of its plan.
_LEEWAY = 2


def auto(
    *,
    out_dir: PathLike | None = None,
    max_minutes: float | None = None,
    src: str | None = None,
    tgt: str | None = None,
    corpus_file: PathLike | None = None,
    train_prefix: PathLike | None = None,
    max_latency_ms: float | None = None,
    max_parameters: int | None = None,
    **others: Keyword,
) -> Built:
    """Makes the best model that it can of a corpus in `max_minutes`, or resumes in `out_dir`."""
    given = NMT_NAS.read(
        "auto",
        others,
        out_dir=out_dir,
        max_minutes=max_minutes,
        src=src,
        tgt=tgt,
        corpus_file=corpus_file,
        train_prefix=train_prefix,
        max_latency_ms=max_latency_ms,
        max_parameters=max_parameters,
    ).values
    AutoFlags.from_values(given).require("out_dir")
    path = Path(given.pop("out_dir")).expanduser()
    with claim_folder(path, RECORD_FILE):
        folder = AutoFolder(path)
        values = {**folder.record["settings"], **given}
        settings: dict[str, Any] = {}
        for group in NMT_NAS.flags()["auto"].all:
            settings |= group.from_values(values).values()
        del settings["out_dir"]
        folder.check_same(settings)
        is_finished = "finished" in folder.record
        if not is_finished:
            folder.save(settings=settings)
        # It checks that the files have not changed, too, unless only --out_dir is given.
        if given or not folder.has_data:
            _prepare(folder, settings)
        if not is_finished:
            try:
                _build(folder, settings)
            finally:
                folder.save()
        return answering.built(folder)


def _prepare(folder: AutoFolder, settings: Values) -> None:
    _log.info("Preparing the data.")
    text = AutoText.from_values(settings)
    corpus = AutoCorpus.from_values(settings)
    # Only what is set, since a public corpus brings settings of its own.
    of_prepare = fields_of(NMT_NAS.flags()["prepare"].all)
    keywords = {name: value for name, value in settings.items() if value and name in of_prepare}
    lacks_dev = not (corpus.dev_prefix or corpus.dev_size or corpus.dev_every)
    lacks_test = "test" not in corpus.splits
    if not settings["dataset"] and (lacks_dev or lacks_test):
        text.require("src", "tgt")
        corpus.check_training_source()
        pairs = sum(1 for _ in training_source(text, corpus).pairs())
        held_out = max(1, min(_MOST_HELD_OUT, pairs // _PAIRS_FOR_EACH_HELD_OUT))
        for split, is_lacking in (("dev", lacks_dev), ("test", lacks_test)):
            if is_lacking:
                _log.info("Holding out %s as the %s set.", counted(held_out, "pair"), split)
                keywords[f"{split}_size"] = held_out
    try:
        preparing.prepare(data_dir=folder.data_dir, **keywords)
    except InputError as error:
        raise InputError(str(error).replace("--data_dir", "--out_dir")) from None


def _build(folder: AutoFolder, settings: Values) -> None:
    from nmt_nas.api.automatic.examining import examine  # It loads TensorFlow.
    from nmt_nas.training.devices import Devices

    Devices.local(DeviceConfig(), quiet=True)  # Before anything else can start TensorFlow.
    limits = Limits.from_values(settings)

    def minutes_left() -> float:
        return float(settings["max_minutes"] - folder.minutes_used)

    if "train_minutes" not in folder.record and not folder.study_dir.exists():
        folder.save(split=split_time(folder.data_dir, limits, minutes_left())._asdict())
    split = Split(**folder.record["split"])

    model: dict[str, Any] = {"preset": "stock", "data_dir": folder.data_dir, **limits.values()}
    if split.search_minutes:
        model = _search(folder, limits, split)
    else:
        _log.info("No search: %s.", split.reason)

    if "train_minutes" not in folder.record:
        left = minutes_left() - split.closing_minutes
        minutes = min(max(left, split.train_minutes / _LEEWAY), split.train_minutes * _LEEWAY)
        folder.save(train_minutes=round(minutes, 2))
    if "examined" not in folder.record:
        trained = _train(folder, model)
        _log.info("Scoring the test set.")
        data = DataFolder.open(folder.data_dir)
        output_file = folder.path / f"test.{data.config.tgt}"
        examined = examine(folder.model_dir, data, output_file)
        folder.save(examined={**examined, "parameters": trained.parameters})
    if not (folder.export_dir / "1").exists():
        _log.info("Exporting.")
        _MODELS.export(
            model_dir=folder.model_dir, export_dir=folder.export_dir, format=limits.engine or None
        )
    answering.write_report(folder)
    folder.save(finished=True)


def _train(folder: AutoFolder, model: dict[str, Any]) -> Trained:
    minutes = folder.record["train_minutes"]
    _log.info("Training the final model, for %g minutes.", minutes)
    keywords = {**model, "train_minutes": minutes}
    try:
        return _MODELS.train(out_dir=folder.model_dir, punctual=True, **keywords)
    except DivergedError as error:
        raise RunError(answering.after_divergence(folder, error.step, keywords)) from None


def _search(folder: AutoFolder, limits: Limits, split: Split) -> dict[str, Any]:
    """Gives the keywords that train its choice."""
    if "train_minutes" not in folder.record:
        _log.info("Searching, for about %.0f minutes.", split.search_minutes)
        keywords = search_keywords(folder.data_dir, limits, split.train_minutes)
        more: Values = {"out_dir": folder.study_dir, "max_minutes": split.search_minutes}
        searching.search(NMT_NAS, NMT_NAS.read("search", {**keywords, **more}))
    choice = Suggestions(NMT_NAS, folder.study_dir).finding.choice
    assert choice, "A search that has ended has one."
    return {"from_study": folder.study_dir, "child": choice.run.id, "data_dir": folder.data_dir}
