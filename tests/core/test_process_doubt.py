"""The process model says when the data cannot tell, and is not misled by loads, loops, rests or glitches."""

import numpy as np
import pytest

from livesysid.core import Identifier
from tests.core.process_plants import drift, first_order, forecast_gain, holds, lagged, learned, pi_loop, steps


def assert_unknown(model, input, words):
    path = next(path for path in model.process().paths if path.input == input)
    assert (path.grade, path.gain, path.transfer_function) == ("unknown", None, None)
    assert words in path.reason
    assert model.linearize().gain["y1"][input] is None


def half_width(forecast):
    return forecast.upper[-1, 0] - forecast.y[-1, 0]


def test_a_new_model_is_too_early():
    assert Identifier(["u"], ["y"]).process().paths[0].grade == "unknown"
    assert_unknown(learned([1.0, 2, 1, 3, 2], [0.0, 1, 2, 2, 3]), "u1", "too early")


def test_inputs_that_mirror_each_other_or_never_moved_are_unknown():
    u, y = first_order()
    jitter = 7 + 0.01 * np.random.default_rng(5).normal(size=len(u))
    model = learned(np.c_[u, 100 - u, np.full(len(u), 5.0), jitter], y)
    for input, words in ("u1", "moved with u2"), ("u2", "moved with u1"), ("u3", "not moved"), ("u4", "its noise"):
        assert_unknown(model, input, words)
    held = np.tile([u[-1], 100 - u[-1], 5, jitter[-1]], (200, 1))
    for move in [5, 0, 0, 0], [0, 0, 1, 0]:
        assert half_width(model.predict(held + move)) > 3 * half_width(model.predict(held))


def test_a_random_walk_gets_no_gain():
    for seed in range(4):
        random = np.random.default_rng(seed)
        model = learned(steps(random, 1500, 100), np.cumsum(random.normal(size=1500)), "process")
        assert model.process().paths[0].grade in ("unknown", "none")


def test_intervals_hold_the_truth_under_drift():
    paths = []
    for seed in range(20):
        u, y = first_order(seed, rows=1000, lag=15, dead_time=5)
        paths += learned(u, y + drift(np.random.default_rng([seed, 1]), 1000, 5), "process").process().paths
    assert sum(holds(path.gain, 2) for path in paths) >= 18
    assert sum(path.grade == "good" for path in paths) >= 15


@pytest.mark.parametrize("lag", [0.1, 30])
def test_a_load_step_is_not_taken_for_the_gain(lag):
    u, y = first_order(1)
    model = learned(u, y + lagged(60.0 * (np.arange(len(u)) > 1700), 1, lag))
    (path,) = model.process().paths
    assert (path.grade, path.gain.value) == ("good", pytest.approx(2, rel=0.02))
    assert forecast_gain(model, u[-1:], [1], 300)[0] == pytest.approx(2, rel=0.05)


def test_a_loop_at_one_set_point_says_nothing_of_the_plant():
    u, y = pi_loop(0, np.zeros(3000))
    model = learned(u, y)
    assert_unknown(model, "u1", "feedback")
    held, moved = (model.predict([u[-1] + step] * 100) for step in (0, 1))
    assert moved.extrapolating
    assert moved.lower[-1, 0] < held.y[-1, 0] + 2 < moved.upper[-1, 0]
    assert forecast_gain(model, u[-1:], [1], 20)[0] == 0


def test_set_point_steps_show_the_plant_and_a_long_hold_does_not_wear_it_away():
    set_points = np.append(2 * steps(np.random.default_rng(0), 2000, 200), np.zeros(12_000))
    u, y = pi_loop(0, set_points)
    model = learned(u, y)
    assert holds(model.process().paths[0].gain, 2)
    assert forecast_gain(model, u[-1:], [0.1], 200)[0] == pytest.approx(2, rel=0.15)


def test_a_test_survives_a_long_rest_and_one_after_a_rest_is_seen_at_once():
    (u, _), random = first_order(rows=700), np.random.default_rng(1)
    for whole in np.append(u, np.full(100_000, u[-1])), np.append(np.full(30_000, u[0]), u):
        y = lagged(whole, 2, 30, 10) + 0.5 * random.normal(size=len(whole))
        (path,) = learned(whole, y, "process").process().paths
        assert (path.grade, path.gain.value) == ("good", pytest.approx(2, rel=0.04))
        assert path.time_constant.value == pytest.approx(30, rel=0.1)


def test_a_changed_plant_is_not_outvoted_by_its_past():
    for seed in range(3):
        u, y = first_order(seed, rows=6000)
        y[5200:] -= lagged(u, 1, 30, 10)[5200:] - 50
        assert learned(u, y, "process").process().paths[0].gain.value == pytest.approx(1, rel=0.1)


def test_error_codes_gaps_and_restarts_leave_the_gain_alone():
    model = Identifier(["u1"], ["y1"], model={"kind": "process"})
    for seed in range(8):
        u, y = first_order(seed, rows=600)
        y[np.random.default_rng(seed).random(600) < 0.2] = np.nan
        y[300 : 300 + 5 * (seed == 3)] = -9999
        model.learn(u[150:], y[150:], restart=True)
    assert model.process().paths[0].gain.value == pytest.approx(2, rel=0.03)


def test_a_barely_known_gain_is_not_carried_far():
    random = np.random.default_rng(0)
    u = steps(random, 400, 40)
    model = learned(u, lagged(u, 1, 10) + random.normal(size=400), "process")
    near, far = (model.predict([at] * 100) for at in (1.0, 1000.0))
    assert abs(far.y[-1, 0]) < 10 * abs(near.y[-1, 0])
    assert far.upper[-1, 0] > 500


@pytest.mark.parametrize("kind", ["auto", "process"])
@pytest.mark.parametrize("how", ["frozen", "pinned"])
def test_a_model_that_does_not_learn_leaves_no_offset_after_a_load(kind, how):
    u, y = first_order()
    y[2500:] += 20
    model = learned(u[:2400], y[:2400], kind)
    saved, model.learning = model.copy(), how == "pinned"
    model.learn(u[2400:2800], y[2400:2800])
    if how == "pinned":
        model.adopt(saved)
    assert model.process().paths == saved.process(u[2799]).paths
    assert abs(np.mean(model.predict(u[2800:]).y[:, 0] - y[2800:])) < 0.5
