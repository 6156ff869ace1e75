import copy
import json

import numpy as np
import pytest

from nmt_nas.search.strategies.base import Pause, StrategyState
from nmt_nas.search.strategies.catalog import BUILT_IN
from nmt_nas.search.strategies.ppo import PPOStrategy
from nmt_nas.search.strategies.random_search import RandomStrategy
from nmt_nas.spaces.paper_spaces import StackSpace, TreeSpace
from tests.workers import Search

CONFIG = Search(controller_learning_rate=0.01, controller_batch_size=10)
TARGET = ["linear", "tanh", "mul", "linear", "relu", "sigmoid", "linear", "tanh"]


def closeness(architecture):
    return (
        np.mean([op == wanted for op, wanted in zip(architecture.split(","), TARGET, strict=True)])
        ** 2
    )


def search(strategy, count, reward=closeness, in_flight=1, first=0):
    """Keeps `in_flight` proposals waiting, and tells a random one of them each time."""
    random, waiting, told = np.random.default_rng(0), [], []
    for number in range(first, first + count):
        waiting.append(strategy.ask(number))
        if len(waiting) == in_flight:
            proposal = waiting.pop(random.integers(in_flight))
            strategy.tell(proposal, reward(proposal.architecture))
            told.append(proposal.architecture)
    return told


@pytest.fixture(scope="module")
def traced_ppo():
    return PPOStrategy(StackSpace(), CONFIG, 0)


@pytest.mark.parametrize("seed", range(3))
def test_ppo_beats_random_search_with_late_unordered_results(seed, traced_ppo):
    # One strategy takes on each seed's weights and draws, so that its update is traced once.
    traced_ppo.restore(PPOStrategy(StackSpace(), CONFIG, seed).state())
    traced_ppo.seed = seed
    ppo, control = (
        list(map(closeness, search(strategy, 500, in_flight=16)))
        for strategy in (traced_ppo, RandomStrategy(StackSpace(), CONFIG, seed))
    )
    assert max(ppo) > max(control)
    assert np.mean(ppo[-100:]) > 5 * np.mean(control)


def test_one_and_two_replicas_give_the_same_update():
    one, two = (PPOStrategy(StackSpace(), CONFIG, 0, devices) for devices in (1, 2))
    before = one.state().arrays
    for proposal in [one.ask(number) for number in range(20)]:
        for strategy in (one, two):
            strategy.tell(proposal, closeness(proposal.architecture))
    assert abs(one.state().arrays["0/head_biases"] - before["0/head_biases"]).max() > 0.01
    for name, expected in one.state().arrays.items():
        np.testing.assert_allclose(
            two.state().arrays[name], expected, rtol=1e-4, atol=2e-5, err_msg=name
        )


def test_ppo_moves_by_the_reward_less_a_corrected_moving_average():
    config = Search(controller_batch_size=2, controller_entropy_weight=0.0)
    strategy = PPOStrategy(StackSpace(length=1), config, 0)
    proposals = [strategy.ask(number) for number in range(4)]
    for proposal, reward in zip(proposals, [1.0, None, 3.0, None], strict=True):
        strategy.tell(proposal, reward)
    assert strategy.baseline == pytest.approx((0.99 * 1 + 3) / 1.99)

    # Equal rewards above the baseline: standardised advantages would be 0 and teach nothing.
    proposal = strategy.ask(4)
    strategy.tell(proposal, 50.0)
    strategy.tell(proposal, 50.0)
    (choice,) = proposal.notes["choices"]
    change = np.subtract(strategy.ask(4).notes["logits"], proposal.notes["logits"])[0]
    assert change.argmax() == choice


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_restored_strategy_goes_on_as_the_original(name):
    def reward(architecture):
        return architecture.count("tanh") / 8

    space = TreeSpace(4)
    original, restored = (BUILT_IN[name](space, CONFIG, 5) for _ in range(2))
    told = search(original, 15, reward)
    assert len(set(map(space.canonical, told))) > 10
    state = original.state()
    restored.restore(
        StrategyState(json.loads(json.dumps(state.values)), copy.deepcopy(state.arrays))
    )
    assert search(restored, 15, reward, first=15) == search(original, 15, reward, first=15)
    np.testing.assert_equal(restored.state().arrays, original.state().arrays)


@pytest.mark.parametrize("seed", range(5))
def test_evolution_beats_random_search_with_late_unordered_results(seed):
    def reward(architecture):
        return architecture.count("add_relu")

    evolved, control = (
        max(map(reward, search(BUILT_IN[name](TreeSpace(), CONFIG, seed), 200, reward, 4)))
        for name in ("evolution", "random")
    )
    assert evolved > control


def test_evolution_retires_its_oldest_member_however_good():
    strategy = BUILT_IN["evolution"](StackSpace(), Search(population_size=2), 0)
    for number, reward in enumerate([9.0, None, 1.0, 2.0]):
        strategy.tell(strategy.ask(number), reward)
    assert [reward for _, reward in strategy.population] == [1.0, 2.0]


def test_the_grid_gives_each_form_once_and_the_shortest_first():
    space = StackSpace(4)
    grid = BUILT_IN["grid"](space, CONFIG, 0)
    forms = [grid.ask(number).architecture for number in range(432)]
    assert grid.ask(432) is Pause.FINISHED
    # Of the 522 forms that join k with q, 92 share the child of those that ignore the query.
    assert len(set(map(space.cache_key, forms))) == 522 - 92 + 2
    assert forms == sorted(forms, key=lambda form: form.count(","))


def test_ppo_adopts_an_architecture_with_the_odds_that_it_would_draw_it_with():
    strategy = PPOStrategy(StackSpace(), CONFIG, 0)
    drawn = strategy.ask(3)
    adopted = strategy.adopt(3, drawn.architecture)
    assert adopted.notes["choices"] == drawn.notes["choices"]
    np.testing.assert_allclose(adopted.notes["logits"], drawn.notes["logits"], atol=1e-6)
