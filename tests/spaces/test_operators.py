"""What strategies and reports ask of every space of paper 1."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_nas.spaces.catalog import SpaceConfig
from nmt_nas.spaces.paper_spaces import StackSpace, TreeSpace
from tests.plain import program_scores, tree_step
from tests.strings import cells, programs

SPACES = [
    SpaceConfig(**values).build()
    for values in (
        {"program_length": 3},
        {"space": "stack_extended", "stack_output": "sum"},
        {"space": "tree", "num_leaves": 4},
    )
]


@given(st.sampled_from(SPACES), st.integers(0, 2**32))
def test_a_neighbor_is_another_member_of_the_space(space, seed):
    random = np.random.default_rng(seed)
    parent = space.sample(random)
    child = space.neighbor(parent, random)
    assert space.contains(parent) and space.contains(child)
    assert child != parent
    assert space.architecture(space.choices(parent)) == parent


def test_mutation_reaches_every_short_program():
    space, random, found = StackSpace(3), np.random.default_rng(0), ["mul"]
    for _ in range(4000):
        found.append(space.edit(found[-1], random))
    everything = (",".join(ops) for ops in itertools.product(*space.decisions))
    assert set(map(space.cache_key, found)) == set(map(space.cache_key, everything))


def test_what_a_space_cannot_propose():
    assert StackSpace(2).contains("MUL") and TreeSpace().contains("nascell")
    for outside in ("mul,tanh,tanh", "mul,conv", "tanh,sum"):
        assert not StackSpace(2).contains(outside)
    assert not TreeSpace(4).contains("nascell")


@given(programs(more_ops=["reduce", "reduce", "end"]))
def test_an_extended_programs_canonical_form_keeps_its_values(text):
    random, space = np.random.default_rng(0), StackSpace()
    keys, queries = random.normal(size=(2, 1, 3, 5))
    matrices = dict.fromkeys(range(100), random.normal(size=(5, 5)))
    canonical = space.canonical(text)
    assert space.canonical(canonical) == canonical
    np.testing.assert_allclose(
        *(program_scores(one, keys, queries, matrices) for one in (text, canonical)), atol=1e-9
    )


def test_reduce_and_end():
    space = StackSpace()
    assert space.canonical("mul,reduce,reduce,end,tanh") == "mul"
    assert space.formula("mul,reduce,tanh") == "score = tanh(sum(k * q))"
    assert {"reduce", "end", "copy2"} < set(SPACES[1].decisions[0])


@given(st.one_of(cells().map(TreeSpace().diagram), programs().map(StackSpace().diagram)))
def test_boxes_never_overlap_and_arrows_point_up(diagram):
    for first, second in itertools.combinations(diagram, 2):
        assert first.row != second.row or abs(first.column - second.column) > 0.999
    assert all(diagram[below].row < box.row for box in diagram for below in box.inputs)


@pytest.mark.parametrize(
    ("cell", "flaw"),
    [
        ("nascell", ""),
        ("lstm", ""),
        ("mul_tanh,mul_tanh,add_tanh,add_tanh,0,1", "Its state dies"),
        ("add_identity,add_identity,add_identity,add_identity,2,2", "Its state explodes"),
    ],
)
def test_screening_agrees_with_running_the_cell(cell, flaw):
    space, random = TreeSpace(screens=True), np.random.default_rng(1)
    assert space.flaw(cell).split(":")[0].rstrip(".") == flaw
    assert not TreeSpace().flaw(cell)
    text = space.canonical(cell)
    weights, state = random.normal(0, 0.125, (2, text.count("_") // 2, 64, 64)), np.zeros((2, 64))
    for x in random.normal(0, 0.25, (60, 64)):
        state = tree_step(text, x, *state, *weights)
    size = np.abs(state[1]).max()
    assert ("Its state dies" if size == 0 else "Its state explodes" if size > 1e4 else "") == flaw
