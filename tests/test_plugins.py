import shutil

import numpy as np
import pytest
import tensorflow as tf

from nmt_nas import api, plugins
from nmt_nas.layers.stack_program import ProgramScorer
from nmt_nas.spaces.stack import Program
from tests.paths import ROOT

EXAMPLE = ROOT / "examples" / "my_ideas.py"


def forget():
    for registry in (plugins.OPS, plugins.STRATEGIES, plugins.TASKS, plugins._loaded):
        registry.clear()


@pytest.fixture(autouse=True)
def unloaded():
    forget()
    yield
    forget()


def test_an_added_op_computes_its_formula():
    plugins.load(EXAMPLE)
    api.register_op("larger", arity=2)(tf.maximum)
    program = Program.parse("swish,larger")
    assert program.formula() == "score = sum(larger(k, swish(q)))"
    keys, queries = np.random.default_rng(0).normal(size=(2, 1, 3, 5)).astype(np.float32)
    found = ProgramScorer(5, program)(keys, tf.constant([3]), queries, tf.constant([3]))
    expected = np.maximum(keys[:, None], (queries / (1 + np.exp(-queries)))[:, :, None]).sum(-1)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_a_plugin_reaches_real_workers_and_a_folder_only_names_it(cli, tmp_path):
    plugin = shutil.copy(EXAMPLE, tmp_path)
    flags = {"task": "variety", "reward_metric": "kinds", "strategy": "climb", "workers": 1}
    study = tmp_path / "study"
    ranking = api.search(plugin=plugin, extra_ops="swish", max_children=80, out_dir=study, **flags)
    assert ranking[0].score >= 6 and "swish" in ranking[0].architecture

    forget()
    shutil.copy(EXAMPLE, study)
    for command in (["search", f"--out_dir={study}"], ["report", f"--study_dir={study}"]):
        assert "Add --plugin=my_ideas.py" in cli(*command, status=2).err
    assert not plugins.OPS
    assert ranking[0].architecture in cli("search", f"--out_dir={study}", f"--plugin={plugin}").out


def test_a_model_names_the_op_that_it_needs(cli, tiny_data, tmp_path, untraced):
    flags = ["--num_units=4", "--num_layers=1", "--num_train_steps=1", "--tgt_max_len_infer=1"]
    flags += [f"--data_dir={tiny_data.path}", f"--out_dir={tmp_path}", f"--plugin={EXAMPLE}"]
    cli("train", "--attention_program=mul,swish", *flags)
    forget()
    assert "needs 'swish'" in cli("translate", f"--model_dir={tmp_path}", status=2).err


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\n1 / 0", "bad.py, line 2: ZeroDivisionError"),
        ("def (", "SyntaxError"),
        ("from nmt_nas import api\napi.register_op('tanh')", "'tanh' is built in"),
        ("from nmt_nas import api\napi.register_task('=A1')", "is not a name"),
    ],
)
def test_a_broken_plugin_gets_one_message(cli, tmp_path, code, message):
    (tmp_path / "bad.py").write_text(code)
    assert message in cli("describe", f"--plugin={tmp_path}/bad.py", status=2).err
