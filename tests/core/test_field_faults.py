"""Faults that users of other tools have reported, each ruled out for every kind of model."""

import numpy as np
import pytest

from livesysid.core import Identifier, InputError
from tests.core.plants import KINDS, errors, lag, new, noise, rms, trained, uniform

pytestmark = pytest.mark.parametrize("kind", KINDS)


def test_idle_data_leaves_no_burst_of_error(kind):
    u = np.concatenate([uniform(2000), np.zeros(50_000), uniform(300, seed=2)])
    error = errors(model := new(kind), u, lag(u))
    assert rms(error[-300:-250]) < 2 * rms(error[1800:2000]) + 0.01
    assert model.diagnostics().parameter_norm < 100


@pytest.mark.parametrize(("u_offset", "u_unit", "y_offset", "y_unit"), [(1e6, 1e5, 300, 1), (0, 1e-9, 0, 1e-9)])
@pytest.mark.parametrize("size", [0.0, 0.05])
def test_units_do_not_matter(kind, size, u_offset, u_unit, y_offset, y_unit):
    u = uniform(2000)
    y = lag(u) + noise(2000, size)
    plain, converted = new(kind), new(kind)
    predicted = converted.learn(u_offset + u_unit * u, y_offset + y_unit * y)
    np.testing.assert_allclose((predicted - y_offset) / y_unit, plain.learn(u, y), atol=1e-6)
    forecast = converted.predict(u_offset + u_unit * u[:20])
    np.testing.assert_allclose((forecast.y - y_offset) / y_unit, plain.predict(u[:20]).y, atol=1e-6)


@pytest.mark.parametrize("bad", [np.inf, -1e300])
def test_a_bad_value_is_refused_and_changes_nothing(kind, bad):
    model, _ = trained(kind, 100)
    before, y = model.to_bytes(), np.zeros(10)
    y[5] = bad
    with pytest.raises(InputError) as refusal:
        model.learn(np.zeros(10), y)
    assert (refusal.value.field, refusal.value.row) == ("y.y", 5)
    assert model.to_bytes() == before


@pytest.mark.parametrize("spike", ["u", "y", "u, and the plant follows"])
@pytest.mark.parametrize("n", [2000, 6000])
def test_the_error_is_back_to_normal_soon_after_a_spike(kind, spike, n):
    u = uniform(n + 400)
    y = lag(u)
    usual = errors(new(kind), u, y)
    (y if spike == "y" else u)[n] = 1e6
    error = errors(new(kind), u, lag(u) if "follows" in spike else y)
    assert np.isfinite(error[1:]).all()
    assert rms(error[n + 100 : n + 200]) < 1.5 * rms(usual[n + 100 : n + 200]) + 1e-3


def test_a_free_run_of_an_unstable_plant_is_finite_and_flagged(kind):
    u = uniform(100)
    (model := new(kind)).learn(u, lag(u, pole=1.05))
    forecast = model.predict(uniform(10_000, seed=3))
    assert np.isfinite([forecast.y, forecast.lower, forecast.upper]).all()
    assert forecast.extrapolating


@pytest.mark.parametrize(("output_lags", "input_lags"), [(3, 1), (1, 3), (0, 2), (2, None)])
def test_odd_orders_work(kind, output_lags, input_lags):
    lags = {"y": list(range(1, output_lags + 1))} | ({"u": list(range(1, input_lags + 1))} if input_lags else {})
    model = Identifier(["u"] if input_lags else [], ["y"], lags=lags, model={"kind": kind})
    u = uniform(2000)
    y = lag(u) if input_lags else np.sin(0.3 * np.arange(2000))
    assert rms(errors(model, u if input_lags else None, y)[1000:]) < 0.5 * y.std()
    assert model.predict(u[:5] if input_lags else None, horizon=5).y.shape == (5, 1)


@pytest.mark.parametrize("declared", [True, False])
def test_lags_do_not_reach_across_a_break(kind, declared):
    u = uniform(200)
    y = np.concatenate([lag(u[:100]), lag(u[100:], start=1.0)])
    t = np.arange(200.0) + (0 if declared else 50) * (np.arange(200) >= 100)
    model = new(kind, lags={"y": [1, 2, 3], "u": [1, 2, 3]}, sample_time=1.0)
    model.learn(u[:100], y[:100], t[:100])
    model.learn(u[100:], y[100:], t[100:], restart=declared)
    assert model.diagnostics().updates == 194


def test_a_forecast_runs_on_its_own_predictions(kind):
    u = np.concatenate([uniform(2000), np.zeros(30)])
    (model := new(kind)).learn(u, lag(u))
    tolerance = 0.01 if kind in ("auto", "arx") else 0.15
    np.testing.assert_allclose(model.predict([1, 0, 0, 1, 0]).y[:, 0], [0, 1, 0.5, 0.25, 1.125], atol=tolerance)


def test_predicting_changes_nothing(kind):
    u = uniform(300)
    y, quiet, asked = lag(u), new(kind), new(kind)
    for k in range(0, 300, 10):
        for model in quiet, asked:
            model.learn(u[k : k + 10], y[k : k + 10])
        asked.predict([1e9, -1e9, None], measured={"y": 1e12})
        asked.predict([0.0], history=([5.0] * 4, [1e7] * 4))
        asked.linearize(u=[3.0], y=[40.0], measured=[2.0])
        asked.rules(), asked.diagnostics()
    assert asked.to_bytes() == quiet.to_bytes()


@pytest.mark.parametrize(("walk", "verdicts"), [(False, {"no_fit"}), (True, {"no_gain"})])
def test_no_fit_is_claimed_for_noise(kind, walk, verdicts):
    y = noise(3000, 1.0)
    (model := new(kind)).learn(uniform(3000), y.cumsum() if walk else y)
    assert model.diagnostics().outputs["y"].verdict in verdicts


def test_a_batch_is_a_loop(kind):
    u = uniform(1000)
    y = lag(u) + noise(1000, 0.05)
    results = []
    for size in (1, 7, 1000):
        model = new(kind)
        predicted = np.vstack([model.learn(u[k : k + size], y[k : k + size]) for k in range(0, 1000, size)])
        results.append((model.to_bytes(), predicted.tobytes()))
    stepped = new(kind)
    predicted = np.array([stepped.step(*sample) for sample in zip(u.tolist(), y.tolist(), strict=True)])
    assert set(results) == {(stepped.to_bytes(), predicted.tobytes())}


@pytest.mark.parametrize("at", [1, 5, 500])
def test_resuming_changes_nothing(kind, at):
    u = uniform(1000)
    y = lag(u) + noise(1000, 0.05)
    (whole := new(kind)).learn(u, y)
    (first := new(kind)).learn(u[:at], y[:at])
    (resumed := Identifier.from_bytes(first.to_bytes())).learn(u[at:], y[at:])
    assert resumed.to_bytes() == whole.to_bytes()
