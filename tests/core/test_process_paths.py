"""The process model finds a plant's gain, lag and dead time, and every call tells the same story."""

import control
import numpy as np
import pytest
from scipy.signal import lfilter

from livesysid.core import Identifier, InputError
from tests.core.process_plants import drift, first_order, forecast_gain, holds, lagged, learned, steps


def simulated(function, t):
    system = control.tf(function.numerator, function.denominator)
    return np.interp(t - function.dead_time, t, control.step_response(system, t).outputs, left=0)


@pytest.mark.parametrize("kind", ["auto", "process"])
def test_a_first_order_plant_is_reported_in_the_users_units(kind):
    u, y = first_order()
    model = learned(u, y, kind, sample_time=5)
    report = model.process()
    (path,) = report.paths
    assert (report.time_unit, path.grade, path.integrating, path.curve) == ("s", "good", False, None)
    for estimate, truth in (path.gain, 2), (path.time_constant, 150), (path.dead_time, 50):
        assert holds(estimate, truth)
        assert estimate.upper - estimate.lower < 0.2 * truth
    assert path.settling_time == pytest.approx(50 + 3.91 * 150, rel=0.05)
    assert path.transfer_function.denominator == pytest.approx([150, 1], rel=0.03)
    t = np.array(path.step_response.t)
    truth = -2 * np.expm1(-np.maximum(t - 50, 0) / 150)
    assert np.all((np.array(path.step_response.lower) <= truth + 0.02) & (truth - 0.02 <= path.step_response.upper))

    linear = model.linearize()
    system = control.ss(linear.A, linear.B, linear.C, linear.D, linear.dt)
    assert linear.stable
    assert len(linear.states) <= 8
    for gain in linear.gain["y1"]["u1"], control.dcgain(system), forecast_gain(model, u[-1:], [1], 600)[0]:
        assert gain == pytest.approx(path.gain.value, rel=1e-6)


def test_the_linear_model_carries_on_what_is_still_in_the_dead_time():
    u, y = first_order(rows=6000, lag=40, dead_time=200)
    model = learned(u, y)
    (path,) = model.process().paths
    assert holds(path.dead_time, 200)
    model.learn([u[-1] + 8] * 90, [None] * 90)
    linear, forecast = model.linearize(), model.predict([u[-1] + 8] * 500).y[:, 0]
    a, c, x0, x_next = map(np.array, (linear.A, linear.C, linear.x0, linear.x_next))
    assert len(a) <= 17
    x, outputs = x0, []
    for _ in forecast:
        outputs.append(linear.y0[0] + (c @ (x - x0))[0])
        x = x_next + a @ (x - x0)
    assert np.abs(outputs - forecast).max() < 0.03 * np.ptp(forecast)


SHAPES = {
    "inverse response": lambda u: lagged(u, 3, 40, 3) - lagged(u, 2, 8, 3),
    "ringing": lambda u: lfilter([0, 0, 0.01], [1, -1.93, 0.94], u - u[0]),
    "instant part": lambda u: 0.4 * u + lagged(u, 0.6, 30),
    "late echo": lambda u: lagged(u, 0.6, 8, 2) + lagged(u, 0.4, 25, 60),
    "four lags": lambda u: lagged(lagged(lagged(lagged(u, 1, 10), 1, 10), 1, 10), 1, 10),
}


@pytest.mark.parametrize("name", SHAPES)
def test_other_shapes_have_their_step_response_and_a_transfer_function_that_matches_it(name):
    random = np.random.default_rng(3)
    u = steps(random, 3000, 120)
    (path,) = learned(u, SHAPES[name](u) + 0.02 * random.normal(size=len(u))).process().paths
    t, value = np.array(path.step_response.t), np.array(path.step_response.value)
    truth = np.interp(t, np.arange(999), SHAPES[name](np.append(0.0, np.ones(999)))[1:])
    assert path.grade == "good"
    assert holds(path.gain, 1)
    assert np.abs(value - truth).max() < 0.04
    assert np.abs(simulated(path.transfer_function, t) - value).max() < 0.03


def test_an_integrator_has_a_slope_and_is_not_stable():
    random = np.random.default_rng(0)
    u = np.abs(steps(random, 2400, 60)) * np.repeat(np.tile([1, -1], 20), 60)
    model = learned(30 + u, 0.02 * np.cumsum(lagged(u, 1, 8, 4)) + 0.02 * random.normal(size=len(u)), sample_time=2)
    (path,), linear = model.process().paths, model.linearize()
    assert (path.grade, path.integrating, path.transfer_function.denominator[-1]) == ("good", True, 0)
    assert path.gain.value == pytest.approx(0.01, rel=0.03)
    assert (linear.stable, linear.gain["y1"]["u1"]) == (False, None)


@pytest.mark.parametrize("where", ["input", "output"])
def test_a_curved_plant_has_the_gain_of_the_point_that_is_asked_for(where):
    random = np.random.default_rng(1)
    u = steps(random, 3000, 70)
    y = lagged(np.exp(u), 1, 15, 3) if where == "input" else np.exp(lagged(u, 1, 15, 3))
    model = learned(u, y + 0.02 * random.normal(size=len(u)))
    for at in -0.6, 0.0, 0.7:
        (path,) = model.process(at).paths
        assert path.gain.value == pytest.approx(np.exp(at), rel=0.07)
        assert model.linearize(at).gain["y1"]["u1"] == pytest.approx(path.gain.value, rel=0.02)
        assert np.abs(path.curve.output - np.exp(path.curve.input) + np.exp(at)).max() < 0.04
    inside, outside = (model.process(at).paths[0] for at in (0.7, 4.0))
    assert (inside.grade, "outside the range" in outside.reason) == ("good", True)


def test_a_drifting_column_has_all_four_gains():
    random, gains = np.random.default_rng(2), np.array([[12.8, -18.9], [6.6, -19.4]])
    a, b = steps(random, 3000, 70), steps(random, 3000, 70)
    top = lagged(a, 12.8, 16.7, 1) + lagged(b, -18.9, 21, 3) + drift(random, 3000, 4)
    bottom = lagged(a, 6.6, 10.9, 7) + lagged(b, -19.4, 14.4, 3) + drift(random, 3000, 4)
    model = learned(np.c_[a, b], np.c_[top, bottom] + 0.3 * random.normal(size=(3000, 2)))
    assert all(holds(path.gain, gain) for path, gain in zip(model.process().paths, gains.flat, strict=True))
    linear = model.linearize()
    assert linear.stable
    np.testing.assert_allclose([list(row.values()) for row in linear.gain.values()], gains, rtol=0.06)


def test_a_soft_sensor_finds_its_few_tags_among_many_from_lab_results():
    random, rows = np.random.default_rng(0), 11_000
    u = np.column_stack([lagged(random.normal(size=rows), 12, 80) for _ in range(12)])
    truth = lagged(u[:, 2], 1, 20, 10) + lagged(u[:, 7], -1.5, 40, 5)
    y = np.where(np.arange(rows) % 50 == 49, truth + 0.1 * random.normal(size=rows), np.nan)
    model = learned(u[:-1000], y[:-1000])
    grades = [path.grade for path in model.process().paths]
    assert grades == ["good" if n in (2, 7) else "none" for n in range(12)]
    assert np.std(model.learn(u[-1000:], y[-1000:])[:, 0] - truth[-1000:]) < 0.07


def test_a_coarse_sensor_is_read_between_its_levels():
    u, y = first_order(noise=0.01)
    model = learned(u, 5 * np.round(y / 5))
    assert model.process().paths[0].gain.value == pytest.approx(2, rel=0.03)
    assert forecast_gain(model, u[-1:], [1], 300)[0] == pytest.approx(2, rel=0.03)


def test_a_quick_path_stays_sharp_beside_a_very_slow_one():
    random = np.random.default_rng(0)
    a, b = steps(random, 40_000, 15), steps(random, 40_000, 5000)
    y = lagged(a, 1, 3, 2) + lagged(b, 2, 1500, 300) + 0.05 * random.normal(size=len(a))
    quick, slow = learned(np.c_[a, b], y, "process").process().paths
    assert (quick.time_constant.value, slow.time_constant.value) == pytest.approx((3, 1500), rel=0.07)
    assert (quick.gain.value, slow.gain.value) == pytest.approx((1, 2), rel=0.02)


def test_lags_bind_the_process_model():
    random = np.random.default_rng(0)
    u = random.normal(size=(600, 2))
    y = u.sum(axis=1) + 0.1 * random.normal(size=600)
    assert [path.grade for path in learned(u, y, "process").process().paths] == ["good", "good"]
    late, absent = learned(u, y, "process", lags={"u1": [1, 2], "u2": []}).process().paths
    assert (late.grade != "good", absent.reason) == (True, "The session's lags leave u2 out.")


def test_other_kinds_say_that_they_have_no_process_model():
    (path,) = learned(*first_order(rows=300), "arx").process().paths
    assert (path.grade, path.gain, "kind arx" in path.reason) == ("unknown", None, True)
    assert Identifier([], ["y"]).process().paths == []
    with pytest.raises(InputError, match="is not one of"):
        Identifier(["u"], ["y"]).process({"v": 1})
