import gc
import math

import numpy as np
import pytest
from tensorflow.python.framework.func_graph import FuncGraph

from nmt_nas.errors import InputError
from nmt_nas.models.gnmt.settings import GnmtSettings
from nmt_nas.search.task import Hurdle, Job, Parent
from nmt_nas.translation import data
from nmt_nas.translation.search_task import TranslationTask


def live_graphs():
    gc.collect()
    return sum(type(found) is FuncGraph for found in gc.get_objects())


def test_a_child_leaves_no_graph_behind(tiny_data):
    values = {"num_units": 4, "num_layers": 1, "num_train_steps": 1, "input_feeding": False}
    task = TranslationTask.open(tiny_data.path, GnmtSettings.from_values(values), "perplexity")
    before = live_graphs()
    assert task.train(Job({"attention_program": "add,tanh"}, 1)).state == "complete"
    assert live_graphs() <= before


@pytest.fixture
def task(short_dev, untraced):
    values = {"num_units": 4, "num_layers": 1, "num_train_steps": 4, "src_max_len": 3}
    values |= {"tgt_max_len": 3, "attention": "luong", "optimizer": "adam", "learning_rate": 0.05}
    return TranslationTask.open(short_dev.path, GnmtSettings.from_values(values), "perplexity")


def test_a_child_that_pauses_at_a_hurdle_equals_an_unbroken_one(task):
    whole = task.train(Job({}, 1))
    paused = task.train(Job({}, 1, [Hurdle(2, "perplexity", 0, math.inf)]))
    assert paused.metrics == whole.metrics != paused.at_hurdles[2]
    np.testing.assert_allclose(np.sum(whole.attention.weights, axis=1), 1, atol=0.06)

    stopped = task.train(Job({}, 1, [Hurdle(2, "perplexity", 0, 1)]))
    assert (stopped.state, stopped.steps, stopped.metrics) == ("stopped", 2, paused.at_hurdles[2])


def test_a_run_that_pauses_in_a_folder_ends_as_an_unbroken_child(task, tmp_path):
    candidate = {"weight_decay": 0.5, "average_decay": 0.5, "label_smoothing": 0.1}
    settings = task.settings_for(candidate, 1)
    paused = task.train_model(settings, tmp_path, until_step=2)
    assert [path.name for path in tmp_path.glob("*.index")] == ["translate.ckpt-2.index"]
    finished = task.train_model(settings, tmp_path)
    assert [path.name for path in tmp_path.glob("*.index")] == ["translate.ckpt-4.index"]
    assert (paused.steps, finished.steps) == (2, 4)
    unbroken = task.train(Job(candidate, 1)).metrics["perplexity"]
    assert finished.scores["perplexity"] == unbroken != paused.scores["perplexity"]


def test_the_recipe_reaches_the_tutorials_model(task):
    plain = task.train(Job({"num_train_steps": 2}, 1))
    for name in ("weight_decay", "average_decay", "label_smoothing"):
        assert task.train(Job({name: 0.1, "num_train_steps": 2}, 1)).metrics != plain.metrics, name


def test_a_childs_data_follows_its_candidate(task, tiny_data):
    whole, limited = (task.train(Job({"vocab_limit": n}, 1, max_parameters=1)) for n in (0, 10))
    source_size, target_size = map(len, tiny_data.vocabularies())
    rows_saved = (source_size - 10) + 2 * (target_size - 10)  # Two embeddings, and the output.
    assert whole.parameters - limited.parameters == 4 * rows_saved
    with pytest.raises(InputError, match="no setting 'vocab_limt'"):
        task.train(Job({"vocab_limt": 10}, 1))


def test_a_child_over_a_limit_stops(task):
    large, slow = (
        task.train(Job({}, 1, max_parameters=9)),
        task.train(Job({}, 1, max_step_seconds=1e-9)),
    )
    assert (large.state, large.steps, slow.state, slow.metrics) == ("stopped", 0, "stopped", {})


def test_a_warm_child_begins_where_its_parent_ended(task):
    frozen = {"attention_program": "mul", "learning_rate": 1e-12, "num_train_steps": 1}
    parent, warm = task.train(Job({}, 1)), task.train(Job(frozen, 1, parent=Parent({}, 4)))
    assert warm.metrics == pytest.approx(parent.metrics)
    assert task.train(Job(frozen, 1)).metrics != pytest.approx(parent.metrics)


def test_cut_text_is_warned_of_once_and_not_by_each_run(task, tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(data._log, "warning", lambda text, *values: warnings.append(text % values))
    monkeypatch.setattr(data, "_SAMPLE_PAIRS", 100)
    task.train_model(task.settings_for({}, 1), tmp_path, until_step=1)
    assert not warnings
    task.warn_of_data()
    assert "of the first 100 training targets are cut at --tgt_max_len=3" in warnings[0]
