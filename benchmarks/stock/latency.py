"""The formula behind --max_latency_ms, beside the decoding times of members of --space=model."""

import functools
import multiprocessing
import os
import statistics
import tempfile
import timeit
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import cast

import ctranslate2
import numpy as np

from benchmarks.stock.trials import Lab, Row
from nmt_nas.api import NMT_NAS, planning
from nmt_nas.models.blocks import ctranslate2_spec, stock
from nmt_nas.models.blocks.settings import BlockSettings
from nmt_nas.runtime import collect_garbage_less_often
from nmt_nas.spaces.model_space import ModelSpace
from nmt_nas.spaces.space import pick
from nmt_nas.training.checkpoints import values_of
from nmt_nas.training.config import DeviceConfig
from nmt_nas.training.devices import Devices
from nmt_nas.translation.budget import Estimator
from nmt_nas.translation.inference import Inference
from nmt_nas.translation.model import TranslationModel
from nmt_nas.translation.sides import Side, read_sides

_SEEDS = range(100, 120)
_TURNS = 20
_CALLS_A_TURN = 5
Sides = tuple[Side, Side]


def decoding_times(lab: Lab, engine: str = "") -> None:
    """The formula's constants were set on other seeds than these."""
    layers = NMT_NAS.read("search", {"preset": "stock", "engine": engine}).layers
    planner = planning.plan(NMT_NAS, layers, lab.multi30k_dir, for_search=True).planner
    assert planner, "Stock always has one."
    space = ModelSpace(1, stock.FIXED_FOR_CTRANSLATE2 if engine else ())
    table = lab.table(f"{engine}_latencies" if engine else "latencies")
    for seed in _SEEDS:
        random = np.random.default_rng(seed)
        minutes = pick((1, 4, 15, 60), random)
        candidate = space.candidate(space.sample(random))
        settings = planner.with_minutes(minutes).settings_for(candidate)
        key = {"seed": seed, "minutes": minutes, "changes": candidate.label}
        table.row(key, functools.partial(_beside_the_formula, planner.estimator, settings, engine))


def front_times(lab: Lab, corpus: str, study: str = "search") -> dict[int, float]:
    """A search's front rests on the formula. This gives each point's time as a share of stock's."""
    standings = lab.standings(corpus, study)
    saved = standings.settings
    layers = [planning.reopened(saved)]
    data_dir = lab.data_dir(corpus)
    planner = planning.plan(NMT_NAS, layers, data_dir, saved=saved, for_search=True).planner
    assert planner and standings.baseline, "A race of stock has both."
    runs = [one.run for one in (standings.baseline, *standings.front)]
    models = [cast(BlockSettings, planner.settings_for(run.candidate)) for run in runs]
    predicted = [_predicted_ms(planner.estimator, settings, engine="") for settings in models]
    measured = functools.cache(functools.partial(_time_apart, planner.estimator, models, engine=""))

    def figures(index: int) -> Row:
        return {
            "ms": measured()[index],
            "share": measured()[index] / measured()[0],
            "predicted_share": predicted[index] / predicted[0],
        }

    shares = {}
    for index, run in enumerate(runs):
        key = {"corpus": corpus, "study": study, "child": run.id, "changes": run.architecture}
        row = lab.table("front_latencies").row(key, functools.partial(figures, index))
        shares[run.id] = float(row["share"])
    return shares


def _beside_the_formula(estimator: Estimator, settings: BlockSettings, engine: str) -> Row:
    predicted = _predicted_ms(estimator, settings, engine)
    (measured,) = _time_apart(estimator, [settings], engine)
    return {"predicted_ms": predicted, "ms": measured, "error": abs(predicted / measured - 1)}


def _predicted_ms(estimator: Estimator, settings: BlockSettings, engine: str) -> float:
    speed = estimator.core_speed
    assert speed, "A search's estimator has it."
    formula = speed.ctranslate2_seconds if engine else speed.decoding_seconds
    return 1000 * formula(settings.decoding_cost(estimator.median_sentence(settings)))


def _time_apart(estimator: Estimator, models: Sequence[BlockSettings], engine: str) -> list[float]:
    """Works in a fork of this process, which has imported TensorFlow and has not started it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(_milliseconds, estimator, models, engine).result()


def _milliseconds(
    estimator: Estimator, models: Sequence[BlockSettings], engine: str
) -> list[float]:
    """The models take turns, so that a slow moment of the machine falls on all of them."""
    collect_garbage_less_often()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    Devices.local(DeviceConfig(num_gpus=0, num_intra_threads=1, num_inter_threads=1))
    decoders = [_decoder(estimator, settings, engine) for settings in models]
    seconds: list[list[float]] = [[] for _ in models]
    for _ in range(_TURNS):
        for decode, own_seconds in zip(decoders, seconds, strict=True):
            decode()  # It brings the weights back into the cache.
            own_seconds += timeit.repeat(decode, number=1, repeat=_CALLS_A_TURN)
    return [1000 * statistics.median(own_seconds) for own_seconds in seconds]


def _decoder(estimator: Estimator, settings: BlockSettings, engine: str) -> Callable[[], object]:
    sentence = estimator.median_sentence(settings)
    greedy = settings.from_values(settings.values(), {"infer_mode": "greedy"})
    sides = read_sides(estimator.folder, settings.vocabulary_plan)
    model = greedy.build_model(sides)
    model.initialize(seed=1)
    source = list(range(10, 10 + round(sentence.source_tokens)))
    build = _in_ctranslate2 if engine else _in_tensorflow
    return build(model, greedy, sides, source, round(sentence.target_tokens))


def _in_tensorflow(
    model: TranslationModel, settings: BlockSettings, sides: Sides, source: list[int], steps: int
) -> Callable[[], object]:
    inference = Inference(model, [side.vocabulary for side in sides], settings)
    # Random weights hardly ever choose the end marker, so the limit is the length.
    return functools.partial(inference.decode, [source], limits=[steps])


def _in_ctranslate2(
    model: TranslationModel, settings: BlockSettings, sides: Sides, source: list[int], steps: int
) -> Callable[[], object]:
    vocabularies = [side.vocabulary for side in sides]
    weights = values_of(model.named_weights())
    spec = ctranslate2_spec.transformer(settings.model, weights, vocabularies, len(source) + steps)
    spec.optimize()
    with tempfile.TemporaryDirectory() as folder:
        spec.save(folder)
        translator = ctranslate2.Translator(folder, intra_threads=1)
    tokens = [vocabularies[0].tokens[index] for index in source]
    return functools.partial(
        translator.translate_batch, [tokens], beam_size=1, max_decoding_length=steps
    )
