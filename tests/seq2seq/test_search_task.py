import gc

from tensorflow.python.framework.func_graph import FuncGraph

from nmt_nas.seq2seq.config import Settings
from nmt_nas.seq2seq.search_task import TranslationTask


def live_graphs():
    gc.collect()
    return sum(type(found) is FuncGraph for found in gc.get_objects())


def test_a_child_leaves_no_graph_behind(tiny_data):
    values = {"num_units": 4, "num_layers": 1, "num_train_steps": 1, "input_feeding": False}
    task = TranslationTask(tiny_data.path, Settings.from_values(values), "perplexity")
    before = live_graphs()
    assert task.train({"attention_program": "add,tanh"}, 1).state == "complete"
    assert live_graphs() <= before
