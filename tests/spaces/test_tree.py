import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_nas.errors import InputError
from nmt_nas.spaces.paper_spaces import TreeSpace
from nmt_nas.spaces.tree import Tree
from tests.plain import tree_step
from tests.strings import cells

EXAMPLE = "add_tanh,mul_relu,mul_sigmoid,add_relu,1,0"


@given(cells())
def test_canonical_form_keeps_values_and_is_its_own(text):
    tree = Tree.parse(text)
    canonical = Tree.parse(str(tree.canonical()))
    assert str(tree) == text
    assert canonical.canonical() == canonical

    random = np.random.default_rng(0)
    x, c, h = (random.normal(size=(3, width)) for width in (5, 7, 7))
    weights = [random.normal(size=(tree.num_leaves, width, 7)) for width in (5, 7)]
    moved = [w[tree.without_idle_relus().canonical_order()[: tree.num_leaves]] for w in weights]
    c, _ = tree_step(text, x, np.zeros_like(c), h, *weights)  # A c that the cell can reach.
    np.testing.assert_allclose(
        tree_step(str(canonical), x, c, h, *moved), tree_step(text, x, c, h, *weights)
    )


@pytest.mark.parametrize(
    ("text", "is_idle"),
    [
        ("add_sigmoid,add_relu,mul_{},add_tanh,0,2", True),
        ("add_sigmoid,add_tanh,mul_{},add_tanh,0,2", False),
        ("add_sigmoid,add_relu,mul_{},add_tanh,0,1", False),  # The old c may be negative,
        ("add_sigmoid,add_relu,mul_{},add_tanh,2,1", True),  # but not if no new one is.
        ("add_sigmoid,add_relu,mul_tanh,add_{},2,1", True),
        ("add_{},add_relu,mul_tanh,add_tanh,2,1", False),
    ],
)
def test_a_relu_of_what_cannot_be_negative_is_no_other_cell(text, is_idle):
    with_relu, without = (TreeSpace().canonical(text.format(op)) for op in ("relu", "identity"))
    assert (with_relu == without) == is_idle


@given(cells())
def test_mirror_images_share_a_canonical_form(text):
    tree = Tree.parse(text)
    order, start, size = [], 0, tree.num_leaves
    while size:
        order += reversed(range(start, start + size))
        start, size = start + size, size // 2
    nodes = tuple(tree.nodes[node] for node in order)
    mirror = Tree(nodes, tree.inject, order.index(tree.cell_node), order.index(tree.inject_node))
    assert mirror.canonical() == tree.canonical()


def test_formula_of_zoph_and_les_example():
    assert Tree.parse(EXAMPLE).formula() == (
        "c' = x·W1 * h·U1; h' = sigmoid(relu(tanh(x·W0 + h·U0) + c) * relu(c'))"
    )


def test_named_cells_ignore_case_and_spaces():
    assert Tree.parse(" NASCell ") == Tree.parse("nascell") != Tree.parse("lstm")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gru", "position 1 is 'gru'.*nascell, lstm"),
        (EXAMPLE.replace("mul_relu", "mul_gelu"), "position 2 is 'mul_gelu'.*add_identity"),
        (EXAMPLE.replace("1,0", "1,3"), "position 6 is '3'.*from 0 to 2"),
        (EXAMPLE.removesuffix(",0"), "ends at position 5.*add_identity.*two node indices"),
    ],
)
def test_error_names_the_position_and_the_words(text, message):
    with pytest.raises(InputError, match=message):
        Tree.parse(text)


@given(st.integers(0, 2**32))
def test_the_papers_space_has_34_decisions(seed):
    space = TreeSpace()
    assert len(space.decisions) == 34
    assert Tree.parse(space.sample(np.random.default_rng(seed))).num_leaves == 8
