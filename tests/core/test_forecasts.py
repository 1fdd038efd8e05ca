import numpy as np
import pytest

from livesysid.core import Identifier, InputError
from tests.core.plants import KINDS, lag, new, noise, trained, uniform

every_kind = pytest.mark.parametrize("kind", KINDS)


def disturbed(n, seed=0):
    u = uniform(n, seed)
    return u, lag(u + noise(n, 0.2, seed + 1), pole=0.9, gain=0.3)


@every_kind
@pytest.mark.parametrize(("level", "least", "most"), [(0.95, 0.91, 0.985), (0.5, 0.42, 0.62)])
def test_the_band_holds_its_share_of_outcomes(kind, level, least, most):
    (u, y), model, inside = disturbed(12_000), new(kind), []
    for k in range(0, len(u), 20):
        if k >= 2000:
            forecast = model.predict(u[k : k + 20], level=level)
            inside += list((forecast.lower[:, 0] <= y[k : k + 20]) & (y[k : k + 20] <= forecast.upper[:, 0]))
        model.learn(u[k : k + 20], y[k : k + 20])
    assert least < np.mean(inside) < most


@every_kind
@pytest.mark.parametrize("n", [3, 60, 3000])
def test_the_band_widens_with_the_horizon_and_stays_finite(kind, n):
    (model := new(kind)).learn(*disturbed(n))
    forecast = model.predict(np.zeros(5000))
    width = (forecast.upper - forecast.lower)[:, 0]
    assert np.all(np.diff(width) > -1e-12)
    assert 0 < width[0] < width[19] < width[-1] < 20


@every_kind
def test_the_flags(kind):
    assert trained(kind, 5)[0].predict([0.0]).warming_up
    model, _ = trained(kind)
    usual = model.predict(uniform(20, seed=5))
    assert not usual.warming_up
    assert not usual.extrapolating
    assert model.predict([0.0, 3.0]).extrapolating
    model.learn([0.0], [0.0], restart=True)
    assert model.predict([0.0]).warming_up


@every_kind
def test_a_measured_first_step_is_as_good_as_posting_it(kind):
    model, _ = trained(kind, size=0.02)
    model.learning = False
    before = model.predict([0.5, -1, 0.2], measured={"y": 0.7})
    model.learn([0.5], [0.7])
    assert before.y[0] == before.lower[0] == before.upper[0] == 0.7
    np.testing.assert_allclose(before.y[1:], model.predict([-1, 0.2]).y, atol=2e-3 if kind == "dafm" else 1e-12)


@every_kind
def test_history_stands_in_for_the_recent_samples(kind):
    model, _ = trained(kind, size=0.02)
    model.learning = False
    u = uniform(100, seed=3)
    told = model.predict([1, 0, 0], history=(u, lag(u)))
    model.learn(u, lag(u), restart=True)
    np.testing.assert_allclose(told.y, model.predict([1, 0, 0]).y, atol=5e-3 if kind == "dafm" else 1e-9)


def test_a_short_history_is_padded_and_flagged():
    forecast = trained()[0].predict([0, 0], history=([0, 1], [0, 0]))
    np.testing.assert_allclose(forecast.y[:, 0], [1, 0.5], atol=0.02)
    assert forecast.warming_up


@every_kind
def test_candidates_are_separate_forecasts(kind):
    model, _ = trained(kind, 300)
    candidates = [[0, 1, None], [5, 0, 0], [None, -1, 1]]
    for candidate, forecast in zip(candidates, model.predict_many(candidates, measured=[0.1]), strict=True):
        np.testing.assert_equal(tuple(forecast), tuple(model.predict(candidate, measured=[0.1])))


def test_a_missing_future_input_holds_the_one_before():
    model, _ = trained("arx", 300)
    model.learn([0.25], [None])
    np.testing.assert_array_equal(model.predict([None, 1, None]).y, model.predict([0.25, 1, 1]).y)


def test_several_outputs_feed_each_other():
    u = uniform(1520)
    first = lag(u)
    y = np.column_stack([first, lag(first, pole=0.8)])
    model = Identifier(["u"], ["a", "b"])
    model.learn({"u": u[:1500]}, {"b": y[:1500, 1], "a": y[:1500, 0]})
    np.testing.assert_allclose(model.predict({"u": u[1500:]}).y, y[1500:], atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ({"u": []}, "u"),
        ({"u": {"v": [1]}}, "u.v"),
        ({"u": [1, np.inf]}, "u.u"),
        ({"u": [1], "horizon": 2}, "horizon"),
        ({"u": [1], "level": 1}, "level"),
        ({"u": [1], "measured": [1, 2]}, "measured"),
        ({"u": [1], "history": ([1], [None])}, "history.y.y"),
        ({"u": [1], "history": ([1, 2], [1])}, "history.y.y"),
    ],
)
def test_a_bad_request_names_its_field(arguments, field):
    with pytest.raises(InputError) as refusal:
        trained("arx", 50)[0].predict(**arguments)
    assert refusal.value.field == field


def test_the_band_follows_a_model_that_is_rolled_back():
    model, _ = trained(n=500)
    model.adopt(trained(n=5)[0])
    forecast = model.predict([1.0, 1.0])
    assert (forecast.upper - forecast.lower).min() > 0.5
