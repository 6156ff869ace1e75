import hashlib
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_nas.errors import InputError
from nmt_nas.spaces.candidate import Candidate, split_label
from nmt_nas.spaces.choice import Choice
from nmt_nas.spaces.notation import canonical_candidate, read_candidate
from nmt_nas.spaces.paper_spaces import StackSpace, TreeSpace
from nmt_nas.spaces.product import product
from nmt_nas.spaces.space import DecisionSpace
from transga.space import GenomeSettings

WIDTHS = Choice("num_units", np.array([32, 64]))
PARTS = [WIDTHS, Choice("dropout", [0, 0.1]), Choice("residual", [False, True]), StackSpace(3)]
PRODUCTS = [product(*PARTS), product(WIDTHS, product(TreeSpace(2), GenomeSettings().build()))]


@given(st.permutations([("num_units", 64), ("cell", "lstm"), ("residual", True), ("dropout", 0.1)]))
def test_a_candidate_is_a_value_whatever_its_order(items):
    candidate = Candidate(dict(items))
    assert candidate.label == "cell=lstm dropout=0.1 num_units=64 residual=true"
    assert {candidate, Candidate.from_json(candidate.to_json())} == {Candidate(dict(sorted(items)))}
    assert candidate.digest == hashlib.sha256(repr(sorted(items)).encode()).hexdigest()[:12]
    with pytest.raises(TypeError):
        candidate["num_units"] = 1


@given(st.sampled_from(PRODUCTS), st.integers(0, 2**32))
def test_a_products_neighbor_differs_in_one_setting(space, seed):
    random = np.random.default_rng(seed)
    parent = space.sample(random)
    child = space.neighbor(parent, random)
    assert space.contains(parent) and space.contains(child)
    before, after = space.candidate(parent), space.candidate(child)
    assert sum(before[name] != after[name] for name in space.flags) == 1
    assert before.label == space.canonical(parent)
    assert space.key_of(before) == space.cache_key(parent) != space.cache_key(child)
    if isinstance(space, DecisionSpace):
        assert space.architecture(space.choices(parent)) == parent


def test_a_product_has_every_combination_and_typed_values():
    space = PRODUCTS[0]
    programs = set(map(StackSpace(3).canonical, StackSpace(3).everything()))
    found = {tuple(space.candidate(text).values()) for text in space.everything()}
    assert found == set(itertools.product(programs, [0.0, 0.1], [32, 64], [False, True]))
    assert [type(value) for value in min(found)] == [str, float, int, bool]
    assert not space.contains("attention_program=mul dropout=0.1 num_units=33 residual=true")
    assert not isinstance(PRODUCTS[1], DecisionSpace)


def test_candidates_as_people_type_them():
    def read(text):
        spaces = [StackSpace(), WIDTHS]
        return canonical_candidate(read_candidate(text, spaces, lambda _, value: value), spaces)

    assert read(" MUL , identity") == {"attention_program": "mul"}
    assert read("256") == {"num_units": 256}
    assert read("Num_Units = 8  attention_program=mul, tanh x=y") == {
        "attention_program": "mul,tanh",
        "num_units": 8,
        "x": "y",
    }


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: split_label("mul num_units=8"), "'mul' needs a name"),
        (lambda: split_label("a=1 a=2"), "twice"),
        (lambda: WIDTHS.canonical("wide"), "num_units=wide is not a whole number"),
        (lambda: Choice("num_units", [1, "2"]), "all numbers, texts or booleans"),
        (lambda: Choice("num_units", []), "all numbers, texts or booleans"),
        (lambda: product(WIDTHS, WIDTHS), "one space for each"),
        (lambda: PRODUCTS[0].canonical("num_units=32"), "is not of the form"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
