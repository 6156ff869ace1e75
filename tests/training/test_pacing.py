"""A pacer, on machines whose clock is made up."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_nas.training.pacing import Pacer

SECONDS = 600
STARTING = 30
CLOSING = 20
PLANNED = 1100  # Of half a second each, which fills the rest.


def run(step_seconds, step=0):
    """Gives the last step, and when the run ends. `step_seconds` is a function of the time."""
    now = STARTING
    pacer = Pacer(SECONDS, began=0, closing_seconds=CLOSING, clock=lambda: now)
    last_step = PLANNED
    while step < last_step:
        now += step_seconds(now)
        step += 1
        last_step = pacer.last_step(step, last_step)
        assert last_step >= step
    return last_step, now + CLOSING


@pytest.mark.parametrize("step_seconds", [0.49, 0.5, 0.51])
def test_a_run_near_its_plan_keeps_its_steps(step_seconds):
    assert run(lambda _: step_seconds)[0] == PLANNED


@given(st.floats(0.15, 3))
def test_any_steady_machine_ends_on_time(step_seconds):
    assert run(lambda _: step_seconds)[1] == pytest.approx(SECONDS, rel=0.035)


@given(st.floats(0.35, 0.7), st.floats(0.35, 0.7), st.floats(0, SECONDS))
def test_so_does_one_whose_speed_doubles_or_halves_on_the_way(before, after, moment):
    _, ended = run(lambda now: before if now < moment else after)
    assert ended == pytest.approx(SECONDS, rel=0.1)


def test_a_run_that_is_held_up_past_its_deadline_still_lets_its_rate_fall():
    held_up_at = 400
    moment = STARTING + (held_up_at - 1) / 2
    assert run(lambda now: 3600 if now == moment else 0.5)[0] == 1.05 * held_up_at


def test_a_resumed_run_has_the_time_of_the_steps_that_are_left():
    assert run(lambda _: 0.5, step=880)[0] == PLANNED
    assert run(lambda _: 1.0, step=550)[0] == pytest.approx(550 + 275, abs=1)
