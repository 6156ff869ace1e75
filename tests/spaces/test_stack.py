import itertools

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nmt_nas.errors import InputError
from nmt_nas.spaces.expression import matrices
from nmt_nas.spaces.paper_spaces import StackSpace
from nmt_nas.spaces.score_plan import plan_score
from nmt_nas.spaces.stack import Program
from tests.plain import program_scores
from tests.strings import PAPER_OPS, programs


def scores(program):
    random = np.random.default_rng(0)
    keys, queries = random.normal(size=(2, 5, 7)), random.normal(size=(2, 3, 7))
    weights = {position: random.normal(size=(7, 7)) / 3 for position in matrices(program.root)}
    return program_scores(str(program), keys, queries, weights)


@settings(max_examples=1000)
@given(programs(max_size=16))
@example("linear,copy1,linear,copy0,copy3,add,mul,tanh,sum")
def test_canonical_form_keeps_values_and_is_its_own(text):
    program = Program.parse(text)
    canonical = Program.parse(str(program.canonical()))
    assert str(program) == text
    assert canonical.canonical() == canonical
    np.testing.assert_allclose(scores(canonical), scores(program), rtol=1e-9, equal_nan=False)


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("identity,mul,add,mul,identity", "mul"),
        ("sigmoid,tanh,relu,mul", "sigmoid,tanh,mul"),
        ("tanh,relu,mul", "tanh,relu,mul"),
        ("linear,linear,mul", "linear,linear,mul"),
        ("copy1,mul", "mul"),
        ("tanh,linear,copy3,copy3,mul", "mul"),
        ("copy9,mul", "mul"),
        ("tanh,sum", "tanh,add"),
        ("mul,copy0,mul,relu", "mul,copy0,mul"),
        ("identity,identity", "identity"),
        (" MUL , Tanh ", "mul,tanh"),
    ],
)
def test_canonical_forms(text, canonical):
    assert StackSpace().canonical(text) == canonical


def test_522_short_forms_join_keys_and_queries():
    forms = {Program(ops).canonical() for ops in itertools.product(PAPER_OPS, repeat=4)}
    assert sum(form.root.joint for form in forms) == 522
    # These are among them, but only add k to f(q) under linear maps.
    assert sum(form.ignores == "query" for form in forms) == 92


@given(programs())
def test_what_a_program_is_said_to_ignore_does_not_move_its_attention(text):
    program = Program.parse(text)
    shifted = scores(program) - scores(program)[..., :1]
    if program.ignores == "keys":
        np.testing.assert_allclose(shifted, 0, atol=1e-9)
    if program.ignores == "query":
        np.testing.assert_allclose(shifted[:, 0], shifted[:, 1], atol=1e-9)


def test_one_child_serves_each_kind_of_blind_program():
    key = StackSpace().cache_key
    assert key("tanh") == key("linear,relu") != key("add") == key("tanh,add,linear")
    assert len({key("add"), key("add,tanh"), key("mul"), key("tanh")}) == 4


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("mul,linear,relu,sigmoid", "score = sum(sigmoid(relu((k * q)·W0)))"),
        ("copy0,linear,sigmoid,add", "score = sum(q + sigmoid(q·W0))"),
        ("mul,copy0,tanh,add", "v0 = k * q; score = sum(v0 + tanh(v0))"),
    ],
)
def test_formula(text, formula):
    assert Program.parse(text).formula() == formula


@pytest.mark.parametrize("text", ["mul", "linear,tanh,mul,linear,linear", "add,linear"])
def test_bilinear_programs_need_no_value_for_each_pair(text):
    terms = plan_score(Program.parse(text).root)
    assert terms and not any(factor.joint for term in terms for factor in term.factors)


def test_sharing_does_not_blow_up():
    program = Program.parse("mul" + ",copy0,add" * 127)
    assert program.canonical() == program
    assert len(program.formula()) < 5000
    assert len(plan_score(program.root)) == 2


@pytest.mark.parametrize(
    ("text", "position"), [("mul,tan", 2), ("", 1), ("sum,mul", 1), ("mul,", 2)]
)
def test_error_names_the_position_and_the_words(text, position):
    with pytest.raises(InputError, match=f"position {position} .*linear, sigmoid, tanh"):
        Program.parse(text)


def test_overlong_program_is_refused():
    with pytest.raises(InputError, match="limit is 256"):
        Program.parse(",".join(["tanh"] * 257))


@given(st.integers(0, 2**32))
def test_samples_use_the_configured_ops(seed):
    text = StackSpace(5, copy_window=2, sums_stack=True).sample(np.random.default_rng(seed))
    *ops, last = text.split(",")
    assert (len(ops), last) == (5, "sum")
    assert set(ops) <= {*PAPER_OPS, "copy0", "copy1"}
