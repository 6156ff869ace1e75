import math

import pytest

from nmt_nas.api import NMT_NAS, planning
from nmt_nas.cli.presets import Presets
from nmt_nas.search.config import RunConfig, SearchConfig
from nmt_nas.spaces.catalog import SpaceConfig
from nmt_nas.translation.run import TranslationRun
from tests.runs import load_training_data


@pytest.mark.parametrize("preset", Presets().names())
def test_every_preset_trains_for_two_steps(preset, tiny_data, untraced, known_speed):
    short = {"num_train_steps": 2, "batch_size": 4, "src_max_len": 2, "tgt_max_len": 2}
    given = NMT_NAS.read("search", {"preset": preset, **short})
    layers = given.layers
    if "full_preset" in given.values:  # A search preset: train its first baseline from the space.
        assert RunConfig.from_values(given.values).full_preset in Presets().names()
        baseline = SearchConfig.from_values(given.values).baselines.split(";")[0]
        layers.append({SpaceConfig.from_values(given.values).build().flag: baseline})
    # WMT's 1,024 units run the same code as 128, and take half a minute to allocate and multiply.
    if given.values.get("num_units", 0) > 512:
        layers.append({"num_units": 128})
    settings, _ = planning.plan(NMT_NAS, layers, tiny_data.path)
    run = TranslationRun(settings, load_training_data(tiny_data, settings))
    reports = list(run.trainer.run(run.batches_from))
    assert [report.step for report in reports] == [1, 2]
    assert all(0 < report.grad_norm < math.inf for report in reports)
