"""A changed plant is named within three settling times, and a load is not taken for one."""

import numpy as np
import pytest

from livesysid.core.process.state import Aspect
from tests.core.process_plants import drift, first_order, lagged, learned, pi_loop, steps

LAG, DEAD_TIME, SETTLING, START = 20, 6, 86, 2000


def changed(seed, gain=2.0, dead_time=DEAD_TIME):
    u, y = first_order(seed, START + 3 * SETTLING, lag=LAG, dead_time=DEAD_TIME)
    moves = (u - u[START]) * (np.arange(len(u)) >= START)
    return u, y + lagged(moves, gain, LAG, dead_time) - lagged(moves, 2.0, LAG, DEAD_TIME)


def changes(model):
    return model.vitals.pulse().changes


@pytest.mark.parametrize(
    ("now", "aspect", "size"),
    [({"gain": 1.0}, Aspect.GAIN, 0.5), ({"gain": 3.2}, Aspect.GAIN, 1.6), ({"dead_time": 26}, Aspect.DEAD_TIME, 20)],
)
def test_a_change_is_named_with_its_size_and_time(now, aspect, size):
    model = learned(*changed(0, **now), kind="process")
    assert changes(model) == [1]
    change = model.vitals.change(0)
    assert (change.aspect, change.size) == (aspect, pytest.approx(size, rel=0.25))
    assert change.age == pytest.approx(3 * SETTLING, abs=SETTLING)


@pytest.mark.parametrize("seed", range(3))
def test_loads_are_no_change_even_as_the_input_moves(seed):
    (u, y), random = first_order(seed, lag=LAG, dead_time=DEAD_TIME), np.random.default_rng(seed)
    move = np.flatnonzero(np.diff(u))[-8]
    loads = 10.0 * (np.arange(len(u)) > move) - 8.0 * (np.arange(len(u)) > 1200)
    assert changes(learned(u, y + lagged(loads, 1, LAG, DEAD_TIME) + drift(random, len(u), 4), kind="process")) == [0]


@pytest.mark.parametrize("seed", range(2))
def test_feedback_is_no_change(seed):
    assert changes(learned(*pi_loop(seed, steps(np.random.default_rng(seed), 3000, 200)), kind="process")) == [0]


def test_a_watcher_changes_nothing_that_is_learned():
    u, y = changed(1, gain=1.0)
    model, calls = learned(u[:1], y[:1], kind="process"), []
    model.watcher = lambda t, more: calls.append((model.vitals.fits(), model.vitals.stretches(0, [0])))
    model.learn(u[1:], y[1:])
    assert len(calls) == 9
    assert model.to_bytes() == learned(u, y, kind="process").to_bytes()


def test_a_few_equal_lab_results_are_a_stuck_sensor_if_the_input_has_moved():
    u, y = first_order(rows=4400, lag=LAG, dead_time=DEAD_TIME)
    y[4000:] = y[4000]
    y[np.arange(len(y)) % 50 > 0] = np.nan
    assert [(name, age) for name, _, age in learned(u, y, kind="process").vitals.stuck()] == [("y1", 449)]
