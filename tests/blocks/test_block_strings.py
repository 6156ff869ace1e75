import re
import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_nas.errors import InputError
from nmt_nas.models.blocks.settings import BlockSettings
from nmt_nas.spaces.block_space import BlockSpace
from nmt_nas.spaces.blocks import Blocks

GROUPS = st.tuples(st.integers(1, 4), st.lists(st.sampled_from(["a", "b:1", "c"]), min_size=1))
SIDES = st.lists(GROUPS, min_size=1, max_size=4)


def canonical(blocks, **values):
    return BlockSettings.from_values({"blocks": blocks, **values}).model.blocks


@given(SIDES, SIDES)
def test_however_repeats_are_grouped_they_have_one_spelling_which_reads_back(encoder, decoder):
    sides = (encoder, decoder)
    grouped = "/".join(",".join(f"{n}x:{'+'.join(words)}" for n, words in side) for side in sides)
    written_out = [[word for n, words in side for word in n * words] for side in sides]
    blocks = Blocks.parse(grouped)
    assert [list(map(str, side)) for side in blocks] == written_out
    assert str(blocks) == str(Blocks.parse("/".join(map(",".join, written_out))))
    assert Blocks.parse(str(blocks)) == blocks


@given(st.text("sx3:+,/. é", max_size=12))
def test_any_text_is_blocks_or_one_error(text):
    try:
        blocks = Blocks.parse(text)
    except InputError as error:
        assert "--blocks" in str(error)
    else:
        assert Blocks.parse(str(blocks)) == blocks


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("self+ffn+self+ffn/cross", "2x:self+ffn/cross"),
        (" 2X:Self + FFN / Cross:4 ", "2x:self+ffn/cross"),
        ("conv:3,self:mul:04+ffn:relu2:2x/rnn:lstm+cross", "conv+self+ffn/rnn+cross"),
        ("self:identity.mul.relu.relu:8/cross", "self:8:mul.relu/cross"),
        ("conv+ffn+ffn:2x+self/cross+rnn:nascell", "conv,2x:ffn,self/cross+rnn:nascell"),
    ],
)
def test_the_canonical_form(typed, expected):
    assert canonical(typed) == expected


@pytest.mark.parametrize(
    ("blocks", "values", "message"),
    [
        ("self+ffn", {}, "needs one slash"),
        ("/cross", {}, "has '' where the encoder needs a sublayer"),
        ("0x:self/cross", {}, "0 times"),
        ("999999999x:self/cross", {}, "over 256 sublayers"),
        ("self/self+ffn", {}, "cannot see the source"),
        ("cross/cross", {}, "belongs after the slash"),
        ("slef/cross", {}, "one of: self, cross, rnn, conv, ffn"),
        ("self:3/cross", {}, "128 does not split into 3 heads"),
        ("self:2:4/cross", {}, "takes a number of heads and a program"),
        ("self/cross", {"num_units": 12}, "turns pairs of units, and a head has 3"),
        ("self/self:mul.conv+cross", {}, "conv reads the next key"),
        ("self:mul.tahn/cross", {}, "position 2 is 'tahn'"),
        ("ffn:gelu/cross", {}, "activation is one of"),
        ("ffn:0/cross", {}, "size must be from 1"),
        ("conv:99/cross", {}, "size must be from 1 to 31"),
        ("rnn:ltsm/cross", {}, "Cannot parse the cell"),
    ],
)
def test_a_mistake_is_named(blocks, values, message):
    with pytest.raises(InputError, match=re.escape(message)):
        canonical(blocks, **values)


@given(st.integers(0, 2**32))
def test_a_random_architecture_and_its_neighbour_make_models_and_need_no_quotes(seed):
    space = BlockSpace()
    random = np.random.default_rng(seed)
    drawn = space.sample(random)
    for blocks in (drawn, space.edit(drawn, random)):
        form = canonical(blocks, num_units=16)
        assert canonical(form, num_units=16) == form == shlex.quote(form)
        assert space.contains(blocks)
