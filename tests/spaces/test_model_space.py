"""--space=model and --vary."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_nas.errors import InputError
from nmt_nas.models.blocks import stock
from nmt_nas.models.blocks.changes import StockChanges
from nmt_nas.models.blocks.settings import BlockSettings
from nmt_nas.settings import defaults_of, parse_value
from nmt_nas.spaces.candidate import spell
from nmt_nas.spaces.catalog import SpaceConfig
from nmt_nas.spaces.model_space import VERSIONS, ModelSpace
from nmt_nas.spaces.varying import read_varied, respelt

SPACE = ModelSpace(max(VERSIONS))
DEFAULTS = defaults_of([StockChanges, *BlockSettings.GROUPS])
generators = st.integers(0, 2**32).map(np.random.default_rng)


def test_the_origin_is_stock():
    for change in SPACE.changes:
        assert change.usual in ("stock", spell(DEFAULTS[change.space.flag]))
    assert not SPACE.candidate("stock")
    assert SPACE.canonical(" Heads = 4  width_scale=1 cross_program=identity,mul") == "stock"


@settings(max_examples=40)
@given(generators, st.sampled_from(stock.SIZES))
def test_every_member_and_neighbour_is_a_model_at_every_size(random, size):
    member = SPACE.sample(random)
    neighbour = SPACE.neighbor(member, random)
    assert SPACE.cache_key(neighbour) != SPACE.cache_key(member)
    for architecture in (member, neighbour):
        assert SPACE.contains(architecture) and not SPACE.flaw(architecture)
        candidate = SPACE.candidate(architecture)
        assert SPACE.key_of(candidate) == SPACE.cache_key(architecture)
        BlockSettings.from_values(size.values(StockChanges.from_values(candidate)), candidate)


def test_members_stay_near_stock_and_reach_programs_and_cells():
    random = np.random.default_rng(0)
    candidates = [SPACE.candidate(SPACE.sample(random)) for _ in range(300)]
    assert 4 < np.mean(list(map(len, candidates))) < 6
    late = {"dropout_scale", "label_smoothing"}
    assert set().union(*candidates) == set(SPACE.flags) - late


def test_the_first_version_keeps_the_decisions_that_its_studies_have_stored():
    assert SpaceConfig(space="model").build().decisions == ModelSpace(1).decisions
    counts = list(map(len, ModelSpace(1).decisions))
    assert (len(counts), sum(counts)) == (48, 195)


def test_no_strategy_proposes_a_shallower_decoder_unless_it_is_asked_to():
    assert not SPACE.contains("decoder_scale=0.67")
    assert ModelSpace(2).contains("decoder_scale=0.67"), "its studies have stored such children"
    asked = ModelSpace(max(VERSIONS), varied=read_varied(["decoder_scale=0.67,1"]))
    assert asked.contains("decoder_scale=0.67")


def test_a_variant_leaves_alone_what_the_user_has_fixed_or_narrowed():
    space = ModelSpace(2, ["dropout", "encoder_layer"], read_varied(["decoder_scale=0.33,0.67"]))
    leader = "decoder_layer=rnn+cross+ffn decoder_scale=0.33 heads=2"
    assert space.late_variants(leader) == ["decoder_scale=0.33 heads=2"]
    assert not any("decoder_scale" in economy for economy in space.economies)


def test_a_choice_for_a_sublayer_that_is_absent_makes_no_new_child():
    assert SPACE.canonical("rnn_cell=gru") == "stock"
    assert "gru" in SPACE.canonical("rnn_cell=gru decoder_layer=rnn+cross+ffn")


def test_changes_apply_to_the_size_that_the_rule_chose():
    changes = StockChanges(width_scale=0.75, decoder_scale=0.33, heads=2, cross_program="add, tanh")
    model = BlockSettings.from_values(changes.shape(4, 3, 128)).model
    assert model.blocks == "4x:conv+self:2+ffn/conv+self:2+cross:2:add.tanh+ffn"
    assert model.num_units == 96


def test_vary_narrows_and_adds_and_a_given_size_replaces_its_scale():
    vary = ("heads=1,2", "num_units=96,128", "adam_beta2=0.9:0.99")
    space = SpaceConfig(space="model", vary=vary, keep_fixed="qk_norm").build()
    assert not {"width_scale", "qk_norm"} & set(space.flags)
    random = np.random.default_rng(0)
    candidates = [space.candidate(space.sample(random)) for _ in range(60)]
    assert {one["heads"] for one in candidates} == {1, 2}
    assert all(0.9 <= one["adam_beta2"] <= 0.99 for one in candidates)

    assert SpaceConfig(vary=vary[1:2]).build().flags == ["attention_program", "num_units"]
    narrowed = SpaceConfig(vary=("attention_program=mul; add,tanh",)).build()
    assert narrowed.decisions == [["mul", "add,tanh"]]


def typed(name, text):
    return parse_value(name, type(DEFAULTS[name]), text)


@pytest.mark.parametrize(
    ("text", "first", "middle", "last"),
    [
        (" Dropout = 0 : .3 ", 0.0, 0.15, 0.3),
        ("learning_rate=1e-4:1", 1e-4, 0.01, 1.0),
        ("weight_decay=0:1", 0.0, 0.5, 1.0),
        ("heads=1:3", 1, 2, 3),
        ("num_units=96, 128,192,", 96, 128, 192),
    ],
)
def test_values_take_their_settings_type(text, first, middle, last):
    (space,) = read_varied([respelt(text, typed)])
    values = list(map(space.value, space.decisions[0]))
    found = [values[0], values[len(values) // 2], values[-1]]
    assert list(map(repr, found)) == list(map(repr, [first, middle, last]))


@given(st.floats(1e-6, 1e3), st.floats(1.001, 1e4))
def test_a_range_rises_from_one_end_to_the_other(low, ratio):
    (space,) = read_varied([f"learning_rate={low!r}:{low * ratio!r}"])
    values = list(map(space.value, space.decisions[0]))
    assert values == sorted(values) and (values[0], values[-1]) == (low, low * ratio)


@given(st.text("dropout=0.3:,; e-+", max_size=20))
def test_any_text_gives_a_space_or_one_clear_error(text):
    try:
        (space,) = read_varied([text])
    except InputError as error:
        assert "--vary" in str(error)
    else:
        assert space.contains(space.sample(np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["dropout"], "is not like"),
        (["dropout=0.3:0"], "from a lower number"),
        (["dropout=0,0.1", "dropout=0.2"], "twice"),
        (["heads=1.5:3"], "not a whole number"),
    ],
)
def test_a_mistake_is_named(texts, message):
    with pytest.raises(InputError, match=message):
        read_varied([respelt(text, typed) for text in texts])
