import json
import shlex
import shutil

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st

from nmt_nas import api, plugins
from nmt_nas.layers.stack_program import ProgramScorer
from nmt_nas.search.compare.comparison import read_rows
from nmt_nas.search.task import Outcome
from nmt_nas.spaces.stack import Program
from nmt_nas.translation.model_folder import ModelFolder
from nmt_nas.translation.search_task import TranslationTask
from tests.paths import ROOT

EXAMPLE = ROOT / "examples" / "my_ideas.py"


@pytest.fixture(autouse=True)
def unloaded():
    plugins.forget_all()
    yield
    plugins.forget_all()


def test_an_added_op_computes_its_formula():
    plugins.load(EXAMPLE)
    api.register_op("larger", arity=2)(tf.maximum)
    program = Program.parse("swish,larger")
    assert program.formula() == "score = sum(larger(k, swish(q)))"
    keys, queries = np.random.default_rng(0).normal(size=(2, 1, 3, 5)).astype(np.float32)
    found = ProgramScorer(5, program)(keys, tf.constant([3]), queries, tf.constant([3]))
    expected = np.maximum(keys[:, None], (queries / (1 + np.exp(-queries)))[:, :, None]).sum(-1)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def evaluated(text, keys, query):
    """Runs a program without weights on a plain stack."""
    ops = {"minus": np.subtract, "add": np.add, "mul": np.multiply, "tanh": np.tanh}
    stack = [keys, query]
    history = list(stack)
    for op in text.split(","):
        if op.startswith("copy") and int(op[4:]) < len(history):
            stack.append(history[-1 - int(op[4:])])
        elif op in ops and len(stack) >= ops[op].nin:
            operands = [stack.pop() for _ in range(ops[op].nin)]
            stack.append(ops[op](*reversed(operands)))
        else:
            continue
        history.append(stack[-1])
    return np.broadcast_to(stack[-1], keys.shape).sum(-1)


@given(
    st.lists(
        st.sampled_from(["minus", "minus", "add", "mul", "tanh", "copy1", "copy2", "copy3"]),
        min_size=1,
        max_size=10,
    ).map(",".join)
)
@example("copy1,minus")
@example("tanh,copy2,minus,copy2,copy4,minus,mul")
def test_an_added_ops_operands_keep_their_order(text):
    api.register_op("minus", arity=2)(tf.subtract)
    keys, query = np.random.default_rng(0).normal(size=(2, 3, 5)).astype(np.float32)
    expected = evaluated(text, keys, query[0])
    canonical = Program.parse(text).canonical()
    assert canonical.canonical() == canonical
    np.testing.assert_allclose(evaluated(str(canonical), keys, query[0]), expected, atol=1e-4)
    scorer = ProgramScorer(5, Program.parse(text))
    found = scorer(keys[None], tf.constant([3]), query[None, :1], tf.constant([1]))
    np.testing.assert_allclose(np.broadcast_to(found[0, 0], [3]), expected, atol=1e-4)


def test_the_formula_of_an_added_op_keeps_its_order():
    api.register_op("minus", arity=2)(tf.subtract)
    assert Program.parse("copy1,minus").formula() == "score = sum(minus(q, k))"


def test_a_width_is_searched_with_a_program_and_every_suggested_command_runs(
    cli, short_dev, tmp_path, monkeypatch, in_process, untraced
):
    monkeypatch.chdir(ROOT)
    study = tmp_path / "a study"
    flags = ["--plugin=examples/width_and_program.py", "--space=width_and_program"]
    flags += ["--num_units=4", "--num_layers=1", "--attention=luong", "--noinput_feeding"]
    flags += ["--num_train_steps=1", "--src_max_len=2", "--tgt_max_len=2", "--tgt_max_len_infer=1"]
    flags += ["--strategy=random", "--max_children=1", f"--data_dir={short_dev.path}"]
    printed = cli("search", *flags, f"--out_dir={study}")
    (child,) = (run for run in api.search(out_dir=study) if not run.is_baseline)
    assert child.architecture == child.candidate.label
    assert child.candidate["num_units"] in (32, 64, 96)

    monkeypatch.chdir(tmp_path)
    suggested = [shlex.split(line) for line in printed.err.splitlines() if line.startswith("  nmt")]
    assert [command[1] for command in suggested] == ["compare", "report", "train"]
    suggested[-1].append(f"--child={child.id}")  # It may have lost to the baseline.
    outputs = {}
    for _, name, *flags in suggested:
        plugins.forget_all()
        outputs[name] = cli(name, *flags, *["--seeds=1"] * (name == "compare")).out
    stock, winner = read_rows(study / "compare")[:2]
    assert stock.architecture == "attention=luong learning_rate=1.0 num_units=4"
    assert (winner.architecture, winner.parameters) == (child.architecture, child.parameters)
    assert (
        child.candidate.items()
        <= ModelFolder.open(tmp_path / "MODEL_DIR").settings.values().items()
    )
    assert json.loads(outputs["train"])["dev_perplexity"] == pytest.approx(child.score)


def test_settings_that_do_not_exist_or_make_no_model(tiny_data, tmp_path, in_process, monkeypatch):
    monkeypatch.setattr(
        TranslationTask, "train", lambda _, job: Outcome("complete", 1, 1, {"perplexity": 5})
    )
    api.register_space("misspelt")(lambda _: api.Choice("num_unit", [8]))
    api.register_space("depths")(lambda _: api.Choice("num_layers", [2, 3, 4]))
    flags = {"data_dir": tiny_data.path, "out_dir": tmp_path, "strategy": "grid"}
    with pytest.raises(api.InputError, match="no setting 'num_unit'. Did you mean num_units"):
        api.search(space="misspelt", **flags)
    with pytest.raises(api.InputError, match="--baselines: A candidate cannot set random_seed"):
        api.search(space="depths", baselines="random_seed=2", **flags)
    ranking = api.search(space="depths", encoder_type="bi", **flags)
    assert [run.candidate for run in ranking] == [{"num_layers": 2}, {"num_layers": 4}]
    assert "3,1,stopped" in (tmp_path / "results.csv").read_text()


def test_a_plugin_reaches_real_workers_and_a_folder_only_names_it(cli, tmp_path):
    plugin = shutil.copy(EXAMPLE, tmp_path)
    flags = {"task": "variety", "reward_metric": "kinds", "strategy": "climb", "workers": 1}
    study = tmp_path / "study"
    ranking = api.search(plugin=plugin, extra_ops="swish", max_children=80, out_dir=study, **flags)
    assert ranking[0].score >= 6 and "swish" in ranking[0].architecture

    plugins.forget_all()
    shutil.copy(EXAMPLE, study)
    for command in (["search", f"--out_dir={study}"], ["report", f"--study_dir={study}"]):
        assert "Add --plugin=my_ideas.py" in cli(*command, status=2).err
    assert not plugins.OPS
    assert ranking[0].architecture in cli("search", f"--out_dir={study}", f"--plugin={plugin}").out


def test_a_model_names_the_op_that_it_needs(cli, tiny_data, tmp_path, untraced):
    flags = ["--num_units=4", "--num_layers=1", "--num_train_steps=1", "--tgt_max_len_infer=1"]
    flags += [f"--data_dir={tiny_data.path}", f"--out_dir={tmp_path}", f"--plugin={EXAMPLE}"]
    cli("train", "--attention_program=mul,swish", *flags)
    plugins.forget_all()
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


@pytest.mark.parametrize("space", ["model", "none"])
def test_a_plugin_keeps_a_name_that_was_built_in_later(space, tmp_path, in_process):
    @api.register_strategy("tpe")
    class Own(api.Strategy):
        def ask(self, proposal_id):
            return api.Proposal(proposal_id, "2")

    @api.register_task("flat")
    class Flat(api.Task):
        metrics = ("perplexity",)

        def train(self, job):
            return api.Outcome("complete", metrics={"perplexity": 5.0})

    api.register_space(space)(lambda _: api.Choice("size", range(100)))
    (run,) = api.search(task="flat", space=space, strategy="tpe", max_children=1, out_dir=tmp_path)
    assert run.candidate == {"size": 2}
